"""Converts the config's values to the records of `bot.config`. An error names the line."""

import enum
import re
from collections.abc import Callable, Iterator, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
from msgspec.structs import fields

from adapters.app.config.yaml_tree import Node
from bot.config import Section
from bot.errors import Refusal, did_you_mean

Keys = tuple[str, ...]
Check = Callable[[Keys, Any], Any]

_NULL = ("null", "~")
_OFF = ("off", "none", "no", "false", *_NULL)
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+|\d+(_\d+)+")


def union_members(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def is_section(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Section)


def env_variables(section: type[Section], keys: Keys = ()) -> Iterator[tuple[str, Keys]]:
    """The environment variable for each setting that has one, with that setting's keys."""
    for field in fields(section):
        hint, path = union_members(field.type)[0], (*keys, field.encode_name)
        if is_section(hint):
            yield from env_variables(hint, path)
        elif get_origin(hint) is not dict and not any(map(is_section, get_args(hint))):
            yield "_".join(("keepat", *path)).upper(), path


def overlay(node: Node, keys: Keys, given: Node) -> Node:
    """Return the tree with the setting at `keys` replaced by `given`."""
    if not keys:
        return given
    if not isinstance(node.content, dict | None):
        return node
    section = node.content or {}
    inner = overlay(section.get(keys[0], Node(given.where, None)), keys[1:], given)
    return Node(node.where, section | {keys[0]: inner})


def describe(hint: Any) -> str:
    """What a setting takes, in words."""
    if len(kinds := union_members(hint)) > 1:
        kinds = tuple(k for k in kinds if k is not NoneType or _is_number(kinds[0]))
        return ", or ".join(map(describe, kinds))
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return describe(parts[0]) + (" above 0" if parts[1].gt == 0 else " from 0 up")
    if choices := _choices(hint):
        return f"{', '.join(choices[:-1])} or {choices[-1]}"
    if origin is tuple:
        return "a list of ids" if parts[0] is int else "a list"
    words = {str: "text", int: "a whole number", float: "a number", NoneType: "off"}
    return words.get(hint, "indented “key: value” lines")


def _choices(hint: Any) -> list[str]:
    if isinstance(hint, enum.EnumType):
        return list(map(str, hint))
    return list(get_args(hint)) if get_origin(hint) is Literal else []


def _is_number(hint: Any) -> bool:
    return hint in (int, float) or get_origin(hint) is Annotated


def convert(node: Node, hint: Any, check: Check, keys: Keys = ()) -> Any:
    """Convert a node to the type `hint`. `check` may refuse or change each converted value."""
    converted = _convert(node, hint, check, keys)
    try:
        return converted if converted is None else check(keys, converted)
    except Refusal as refusal:
        raise node.error(f"{_dotted_name(keys)}: {refusal.cause}", refusal.example) from None


def _convert(node: Node, hint: Any, check: Check, keys: Keys) -> Any:
    content, kinds = node.content, union_members(hint)
    if NoneType in kinds and isinstance(content, str) and content.lower() in _OFF:
        return None
    for kind in kinds:
        origin, parts = get_origin(kind), get_args(kind)
        if isinstance(content, dict | None) and is_section(kind):
            return _section(node, content or {}, kind, check, keys)
        if isinstance(content, dict) and origin is dict:
            return {k: convert(v, parts[1], check, (*keys, k)) for k, v in content.items()}
        if origin is tuple:
            return tuple(convert(item, parts[0], check, (*keys, "[]")) for item in _items(node))
        if isinstance(content, str | None) and (scalar := _scalar(content or "", kind)) is not None:
            return scalar
    name = _dotted_name(keys)
    if hint is int and keys[-1:] == ("[]",):
        raise node.error(f"{name} takes numeric ids, not names.", f"{keys[-2]}: [1001, 1002]")
    raise node.error(f"{name} must be {describe(hint)}.")


def _dotted_name(keys: Keys) -> str:
    return ".".join(key for key in keys if key != "[]") or "the config"


def _items(node: Node) -> list[Node]:
    """A list may also be written as one item, or as several with commas between them."""
    content = node.content
    if isinstance(content, list):
        return [item for item in content if item.content is not None]
    if not isinstance(content, str) or (node.quoted and not re.fullmatch(r"[\d, ]*", content)):
        return [node]
    parts = [] if content.lower() in _OFF else content.split(",")
    return [Node(node.where, part.strip()) for part in parts if part.strip()]


def _scalar(text: str, hint: Any) -> Any:
    if hint is str:
        return text.strip()
    if hint is NoneType:
        return None
    word = text.strip().lower().removeprefix("$")
    if _THOUSANDS.fullmatch(word):
        word = re.sub("[,_]", "", word)
    try:
        return msgspec.convert(re.sub("[ _]", "-", word), hint, strict=False)
    except msgspec.ValidationError:
        return None


def _section(
    node: Node, given: Mapping[str, Node], section: type[Section], check: Check, keys: Keys
) -> Section:
    known = {field.encode_name: field for field in fields(section)}
    settings = {}
    for key, item in given.items():
        if key not in known:
            raise item.error(_unknown_key_message(key, known, keys))
        hint = known[key].type
        if not _is_unset(item, hint):
            settings[known[key].name] = convert(item, hint, check, (*keys, key))
    for key, field in known.items():
        if field.required and field.name not in settings:
            raise node.error(f"{_dotted_name(keys)} needs {key}: {describe(field.type)}.")
    return section(**settings)


def _is_unset(node: Node, hint: Any) -> bool:
    null = node.content in _NULL and not node.quoted and NoneType not in union_members(hint)
    return null or node.content in (None, "", {})


def _unknown_key_message(key: str, known: Mapping[str, object], keys: Keys) -> str:
    if not re.fullmatch(r"[\w .<-]{1,24}", key):  # it may hold a secret, run together with its key
        return "this is not a known key. A key ends with a colon and a space."
    inside = f" in {_dotted_name(keys)}" if keys else ""
    advice = did_you_mean(key, known) or f" The keys here are {', '.join(known)}."
    return f"unknown key “{key}”{inside}.{advice}"
