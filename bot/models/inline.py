"""Separates a reply's words from the reasoning and the tool calls that are written in its text.

A server parses these out only if it knows the model's format, and many are not set up to.
"""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from bot.lazy_regex import lazy_regex
from bot.models.messages import Request, ToolCall

MAX_BARE_CHARACTERS = 200_000
MAX_BARE_CALLS = 8  # in a row; a model that writes more is repeating itself
MAX_PREAMBLE_CHARACTERS = 1500  # of words before a call that is required

_TAGS = "think|thinking|thought|reasoning"
_THOUGHTS = lazy_regex(rf"(?:\s*<({_TAGS})>.*?(?:</\1>|\Z))+\s*", re.DOTALL | re.IGNORECASE)
_OPENER = r"<tool_call>|<function_call>|<function=|<\|python_tag\|>|<\|tool_call\|>|\[TOOL_CALLS\]"
_CLOSER = r"</tool_call>|</function_call>|</function>(?:\s*</tool_call>)?"
# Code is matched so that a call which is only shown in it is passed over.
_CODE_OR_CALL = lazy_regex(rf"```.*?```|`[^`\n]*`|(?P<opener>{_OPENER})", re.DOTALL)
_CALL_END = lazy_regex(rf"{_CLOSER}|(?=<tool_call>|\[TOOL_CALLS\])|\Z")
_PARAMETER = lazy_regex(r"<parameter=([\w-]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_NAME = lazy_regex(r"""(?:<function=|["']name["']\s*:\s*["']|^\s*)([\w.-]+)""")
_FENCED = lazy_regex(r"```\w*\s(.*)```", re.DOTALL)
_BARE = r"""^[ \t]*\[?\s*\{\s*["'](?:name|type|function|arguments|parameters)["']\s*:"""
_CODE_OR_BARE = lazy_regex(rf"```.*?```|(?P<start>{_BARE})", re.DOTALL | re.MULTILINE)
_STRING_OR_BRACKET = lazy_regex(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[][{}]""", re.DOTALL)
_UNFINISHED = lazy_regex(rf"{_OPENER}|{_BARE}|\A\s*<\w*\Z", re.MULTILINE)
_JSON_WORDS = {"true": True, "false": False, "null": None}
_read_json = json.JSONDecoder(strict=False).raw_decode  # models put raw line ends in strings


def without_reasoning(text: str) -> str:
    if thoughts := _THOUGHTS.match(text):
        return text[thoughts.end() :]
    # Where the chat template opens the tag, the reply only closes it.
    before, closer, after = text.partition("</think>")
    is_mentioned = before.count("`") % 2 or "<think>" in before
    return after.lstrip() if closer and not is_mentioned else text


def while_streaming(text: str) -> str:
    """What a person may be shown of a reply that has not ended."""
    if "<" not in text and "[TOOL" not in text and "{" not in text:
        return text
    text = without_reasoning(text)
    return text[: call.start()] if (call := _UNFINISHED.search(text)) else text


def written_calls(text: str, request: Request) -> tuple[str, list[ToolCall]]:
    """The words that are left, and the calls, which have no ids yet.

    A call counts if it is in a model's tags. Without tags it must name an offered tool, and be the
    whole reply or start a line outside a code block. One that is copied from a page, a file or a
    message is a quotation.
    """
    if not request.tools:
        return text, []
    words, calls, position = "", [], 0
    tagged = [*_tagged(text)]
    for start, end, found in tagged or _bare(text, request):
        if not _is_quoted(text[start:end], request):
            words, position = words + text[position:start], end
            calls += found
    # Nothing stops a model after a bare call, so it goes on to make up the result.
    words += text[position:] if tagged else ""
    return (words.strip(), list(dict.fromkeys(calls))) if calls else (text, [])


def runs_on(text: str, request: Request, *, must_call: bool) -> bool:
    """Whether to stop reading a reply, since nothing more of it will be used.

    llama.cpp forbids a required reply to end before a call in its own format, which may never come.
    """
    text = without_reasoning(text)
    if not _UNFINISHED.search(text):
        return must_call and len(text) > MAX_PREAMBLE_CHARACTERS
    ends = [
        end for start, end, _ in _bare(text, request) if not _is_quoted(text[start:end], request)
    ]
    rest = text[ends[-1] :].lstrip(" \n\t,;") if ends else ""
    return len(ends) > MAX_BARE_CALLS or not (rest == "" or rest.startswith("{"))


def _tagged(text: str) -> Iterator[tuple[int, int, list[ToolCall]]]:
    position = 0
    while match := _CODE_OR_CALL.search(text, position):
        position = match.end()
        if not match["opener"]:
            continue
        start = match.start() if match["opener"] == "<function=" else position
        end = _CALL_END.search(text, position)
        assert end
        body = text[start : end.start()].strip()
        if re.match(r"[{\[<`]|[\w.-]+\s*[({\[]", body):  # or else prose only mentions the tag
            position = end.end()
            yield match.start(), position, _parse(body) or [_named_call(body)]


def _bare(text: str, request: Request) -> Iterator[tuple[int, int, list[ToolCall]]]:
    """The first call, and those that follow it with nothing in between."""
    offered = {tool.name for tool in request.tools}
    if len(text) > MAX_BARE_CHARACTERS:
        return
    if (calls := _parse(text.strip())) and {call.name for call in calls} <= offered:
        yield 0, len(text), calls
        return
    start = next((m.start() for m in _CODE_OR_BARE.finditer(text) if m["start"]), len(text))
    while calls := _parse(text[start : (end := _end_of_value(text, start))].strip(" \n\t,;")):
        if not {call.name for call in calls} <= offered:
            return
        yield start, (start := end), calls


def _end_of_value(text: str, start: int) -> int:
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if not depth:
            return token.end()
    return start


def _parse(text: str) -> list[ToolCall]:
    """The calls that make up all of a text, as JSON or as Python; [] if it is anything else."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    for read in (_json_values, _python_values):
        with suppress(ValueError, SyntaxError, TypeError, LookupError, RecursionError, MemoryError):
            return [_call(value) for value in read(text)]
    return []


def _json_values(text: str) -> Iterator[Any]:
    while text:
        value, end = _read_json(text)
        yield from value if isinstance(value, list) else [value]
        text = text[end:].lstrip(" \n\r\t,;")


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_JSON_WORDS[node.id]) if node.id in _JSON_WORDS else node


def _python_values(text: str) -> Iterator[Any]:
    if not re.match(r"\[?\s*(\{|\w+\()", text):
        raise ValueError
    body = _JsonWords().visit(ast.parse(text, mode="eval").body)
    for node in body.elts if isinstance(body, ast.List) else [body]:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.args:
            arguments = {each.arg: ast.literal_eval(each.value) for each in node.keywords}
            yield {"name": node.func.id, "arguments": arguments}
        else:
            yield ast.literal_eval(node)


def _call(value: Any) -> ToolCall:
    value = value["function"] if isinstance(dict(value).get("function"), dict) else value
    keys = [key for key in ("arguments", "parameters", "args", "input") if key in value]
    if not isinstance(name := value["name"], str) or "description" in value:
        raise ValueError  # that describes a tool
    if not keys and len(value) > 1:
        raise ValueError  # a record that happens to have a name
    arguments = value[keys[0]] if keys else {}
    as_text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return ToolCall("", name, as_text)


def _named_call(body: str) -> ToolCall:
    """A name and then its arguments. If they are broken, the call's error tells the model so."""
    name = _NAME.search(body)
    rest = body[name.end() :].removeprefix(">").removeprefix("[ARGS]").strip() if name else body
    if parameters := _PARAMETER.findall(rest):
        rest = json.dumps(dict(parameters), ensure_ascii=False)
    return ToolCall("", name[1] if name else "", rest)


def _is_quoted(call: str, request: Request) -> bool:
    inner = re.sub(rf"\s|{_OPENER}|{_CLOSER}|```\w*", "", call)
    told = (message.text for message in request.messages if message.role != "assistant")
    return any(inner in "".join(text.split()) for text in told)
