"""Fits the config's values to the records of `bot.config`, naming the line of any that do not."""

import enum
import re
from collections.abc import Callable, Iterator, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
from msgspec.structs import fields

from adapters.app.config.yaml_tree import Value
from bot.config import Section
from bot.errors import Refusal, did_you_mean

Keys = tuple[str, ...]
Check = Callable[[Keys, Any], Any]

_NULL = ("null", "~")
_OFF = ("off", "none", "no", "false", *_NULL)
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+|\d+(_\d+)+")


def options(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def is_section(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Section)


def variables(section: type[Section], keys: Keys = ()) -> Iterator[tuple[str, Keys]]:
    """The environment variable for each setting that has one, with that setting's keys."""
    for field in fields(section):
        hint, path = options(field.type)[0], (*keys, field.encode_name)
        if is_section(hint):
            yield from variables(hint, path)
        elif get_origin(hint) is not dict and not any(map(is_section, get_args(hint))):
            yield "_".join(("keepat", *path)).upper(), path


def overlay(value: Value, keys: Keys, given: Value) -> Value:
    """The settings with one of them replaced."""
    if not keys:
        return given
    if not isinstance(value.content, dict | None):
        return value
    section = value.content or {}
    inner = overlay(section.get(keys[0], Value(given.where, None)), keys[1:], given)
    return Value(value.where, section | {keys[0]: inner})


def describe(hint: Any) -> str:
    """What a setting takes, in words."""
    if len(kinds := options(hint)) > 1:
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


def fit(value: Value, hint: Any, check: Check, keys: Keys = ()) -> Any:
    """`check` sees each fitted value with its keys, and may refuse or change it."""
    fitted = _fit(value, hint, check, keys)
    try:
        return fitted if fitted is None else check(keys, fitted)
    except Refusal as refusal:
        raise value.refuse(f"{_name(keys)}: {refusal.cause}", refusal.example) from None


def _fit(value: Value, hint: Any, check: Check, keys: Keys) -> Any:
    content, kinds = value.content, options(hint)
    if NoneType in kinds and isinstance(content, str) and content.lower() in _OFF:
        return None
    for kind in kinds:
        origin, parts = get_origin(kind), get_args(kind)
        if isinstance(content, dict | None) and is_section(kind):
            return _section(value, content or {}, kind, check, keys)
        if isinstance(content, dict) and origin is dict:
            return {k: fit(v, parts[1], check, (*keys, k)) for k, v in content.items()}
        if origin is tuple:
            return tuple(fit(item, parts[0], check, (*keys, "[]")) for item in _items(value))
        if isinstance(content, str | None) and (scalar := _scalar(content or "", kind)) is not None:
            return scalar
    name = _name(keys)
    if hint is int and keys[-1:] == ("[]",):
        raise value.refuse(f"{name} takes numeric ids, not names.", f"{keys[-2]}: [1001, 1002]")
    raise value.refuse(f"{name} must be {describe(hint)}.")


def _name(keys: Keys) -> str:
    return ".".join(key for key in keys if key != "[]") or "the config"


def _items(value: Value) -> list[Value]:
    """A list may also be written as one item, or as several with commas between them."""
    content = value.content
    if isinstance(content, list):
        return [item for item in content if item.content is not None]
    if not isinstance(content, str) or (value.quoted and not re.fullmatch(r"[\d, ]*", content)):
        return [value]
    parts = [] if content.lower() in _OFF else content.split(",")
    return [Value(value.where, part.strip()) for part in parts if part.strip()]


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
    value: Value, given: Mapping[str, Value], section: type[Section], check: Check, keys: Keys
) -> Section:
    known = {field.encode_name: field for field in fields(section)}
    settings = {}
    for key, item in given.items():
        if key not in known:
            raise item.refuse(_unknown(key, known, keys))
        hint = known[key].type
        if not _is_unset(item, hint):
            settings[known[key].name] = fit(item, hint, check, (*keys, key))
    for key, field in known.items():
        if field.required and field.name not in settings:
            raise value.refuse(f"{_name(keys)} needs {key}: {describe(field.type)}.")
    return section(**settings)


def _is_unset(value: Value, hint: Any) -> bool:
    null = value.content in _NULL and not value.quoted and NoneType not in options(hint)
    return null or value.content in (None, "", {})


def _unknown(key: str, known: Mapping[str, object], keys: Keys) -> str:
    if not re.fullmatch(r"[\w .<-]{1,24}", key):  # it may be a key and its secret, run together
        return "this is not a known key. A key ends with a colon and a space."
    inside = f" in {_name(keys)}" if keys else ""
    advice = did_you_mean(key, known) or f" The keys here are {', '.join(known)}."
    return f"unknown key “{key}”{inside}.{advice}"
