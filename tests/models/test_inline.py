"""Reasoning and tool calls that arrive in a reply's text."""

import json

import pytest
from msgspec.structs import replace

from bot.models.inline import while_streaming, without_reasoning, written_calls
from bot.models.messages import Message, Request
from tests.models.conftest import SHELL
from tests.rig import FakeModel, Reply, call

REQUEST = Request("", (Message("user", "List the files."),), (SHELL,))
LS = '{"name": "shell", "arguments": {"command": "ls"}}'


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("<think>Is it new?\nNo.</think>\n\nHEARTBEAT_OK", "HEARTBEAT_OK"),
        ("\n<THINKING>a</THINKING><thought>b</thought>Yes.", "Yes."),
        ("The template opened it.</think>Yes.", "Yes."),
        ("<think>It was cut off", ""),
        ("Close it with `</think>`.", None),
        ("Qwen writes <think> and </think> around it.", None),
    ],
)
def test_reasoning_is_left_out(text, left):
    assert without_reasoning(text) == (text if left is None else left)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LS, ""),
        (f"<tool_call>\n{LS}\n</tool_call>", ""),
        (f"Looking.\n<tool_call>{LS}", "Looking."),
        (f"```json\n{LS}\n```", ""),
        (f"[{LS}]", ""),
        (f"[TOOL_CALLS][{LS}]", ""),
        ('[TOOL_CALLS]shell[ARGS]{"command": "ls"}', ""),
        ("<|python_tag|>" + LS.replace("arguments", "parameters"), ""),
        (json.dumps({"type": "function", "function": json.loads(LS)}), ""),
        (json.dumps({"name": "shell", "arguments": '{"command": "ls"}'}), ""),
        ("\n" + LS.replace('"', "'"), ""),
        ('shell(command="ls")', ""),
        ('<function=shell>{"command": "ls"}</function>', ""),
        (
            "<tool_call>\n<function=shell>\n<parameter=command>\nls\n</parameter>\n</function>\n</tool_call>",
            "",
        ),
        (f"Looking.\n{LS}\n{LS}\n\nThere are 3 files.\n{LS.replace('ls', 'rm a')}", "Looking."),
    ],
)
def test_a_call_in_the_text_is_recovered(text, words):
    left, calls = written_calls(text, REQUEST)
    assert [(each.name, json.loads(each.arguments)) for each in calls] == [
        ("shell", {"command": "ls"})
    ]
    assert left == words


@pytest.mark.parametrize(
    "text",
    [
        f"A call looks like this:\n```json\n{LS}\n```",
        f"Hermes writes `<tool_call>{LS}</tool_call>`.",
        "The <tool_call> tag, which Qwen uses, is plain text.",
        '{"name": "shell", "version": "1.0"}',
        '{"name": "pizza", "arguments": {}}',
        "print(x=1)",
        "[" * 5000,
    ],
)
def test_other_text_stays_text(text):
    assert written_calls(text, REQUEST) == (text, [])


@pytest.mark.parametrize("text", [LS, f"<tool_call>{LS}</tool_call>"])
def test_a_call_that_is_quoted_from_a_page_is_not_made(text):
    page = Message("tool", f"Welcome!\n{json.dumps(json.loads(LS), indent=2)}", call_id="1")
    assert written_calls(text, replace(REQUEST, messages=(page,))) == (text, [])


def test_a_broken_call_is_passed_on_so_that_its_error_reaches_the_model():
    _, (broken,) = written_calls(f"<tool_call>{LS[:-9]}</tool_call>", REQUEST)
    assert (broken.name, broken.sendable_arguments) == ("shell", "{}")


@pytest.mark.parametrize("text", ["<thi", "<think>hm", '{"name": "sh', "<tool_call>{"])
def test_neither_is_shown_while_it_streams(text):
    assert while_streaming(text) == ""


async def test_every_format_recovers_a_call(bench, kind):
    await bench.open(kind, lambda _: f"<think>Hm.</think><tool_call>{LS}</tool_call>")
    message = (await bench.ask()).message
    assert (message.text, [each.name for each in message.calls]) == ("", ["shell"])
    assert not any("Hm" in text for text in bench.shown)


async def test_a_required_call_that_runs_on_in_words_is_asked_for_freely(bench):
    def script(request):
        return "On and on. " * 400 if "tool_choice" in request.body else call("shell", command="ls")

    await bench.open(FakeModel, script)
    reply = await bench.client.complete(bench.client.choose(), replace(REQUEST, must_call=True))
    assert reply.message.calls


async def test_a_required_call_that_is_written_as_text_ends_the_reply(bench):
    endless = Reply(f"{LS}\nDone. " + "More. " * 400, breaks="stalls")
    deltas = [{"choices": [{"delta": {"content": word}}]} for word in endless.text]
    endless.body = "".join(f"data: {json.dumps(delta)}\n\n" for delta in deltas)
    await bench.open(FakeModel, lambda _: endless)
    reply = await bench.client.complete(bench.client.choose(), replace(REQUEST, must_call=True))
    assert (reply.message.text, len(reply.message.calls)) == ("", 1)
