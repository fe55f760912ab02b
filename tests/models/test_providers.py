"""Where real providers depart from their format, with the words in which they say so."""

import json

import pytest
from aiohttp import web
from msgspec.structs import replace

from adapters.cli.checks import try_model
from bot.models.messages import (
    ContextOverflow,
    Image,
    Message,
    ModelError,
    ModelOutage,
    Request,
    ToolCall,
)
from tests.models.conftest import SHELL
from tests.rig import FakeAnthropic, FakeModel, Reply, call
from tests.world import turn

FORCED = Request("", (Message("user", "hi"),), (SHELL,), must_call=True)


def refusing(when, message, status=400):
    return lambda request: Reply(message, status=status) if when(request.body) else "ok"


class FakeOllama(FakeModel):
    provider = "ollama"

    def __init__(self, *script):
        super().__init__(*script)
        self.context = 4096
        self.app.router.add_get("/api/ps", self._loaded)

    async def _loaded(self, _):
        loaded = [{"name": "scripted:latest", "context_length": self.context}]
        return web.json_response({"models": loaded if self.requests else []})


async def test_headers_and_max_tokens_are_sent(bench, kind):
    server = await bench.open(kind, headers={"Anthropic-Workspace-Id": "w1"}, max_tokens=700)
    await bench.ask()
    sent = server.requests[-1]
    assert sent.headers["anthropic-workspace-id"] == "w1"
    assert sent.body.get("max_tokens", sent.body.get("max_output_tokens")) == 700


async def test_a_header_that_cannot_be_sent_is_named(bench):
    await bench.open(headers={"X-Team": "“ours”"})
    with pytest.raises(ModelError, match="'X-Team' cannot be sent"):
        await bench.ask()


async def test_max_tokens_gets_the_name_that_the_server_wants(bench):
    refusal = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    server = await bench.open(
        FakeModel, refusing(lambda b: "max_tokens" in b, refusal), max_tokens=9
    )
    await bench.ask()
    assert server.requests[-1].body["max_completion_tokens"] == 9


async def test_a_low_balance_at_openrouter_shortens_the_reply(bench):
    refusal = "This request requires more credits, or fewer max_tokens. You requested up to 65536 "
    script = refusing(
        lambda b: b.get("max_tokens", 65536) > 3395,
        f"{refusal}tokens, but can only afford 3395.",
        402,
    )
    server = await bench.open(FakeModel, script)
    assert (await bench.ask()).message.text == "ok"
    server.script = lambda _: Reply(f"{refusal}tokens, but can only afford 0.", status=402)
    with pytest.raises(ModelError, match="out of credit"):
        await bench.ask()


async def test_an_older_claude_gets_its_own_limit(bench):
    refusal = "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens"
    await bench.open(FakeAnthropic, refusing(lambda b: b["max_tokens"] > 8192, refusal))
    assert (await bench.ask()).message.text == "ok"


async def test_a_call_is_required_until_the_server_refuses_that(bench, kind):
    refusal = "Thinking mode does not support this tool_choice"
    server = await bench.open(kind, refusing(lambda body: "tool_choice" in body, refusal))
    for _ in range(2):
        await bench.client.complete(bench.client.choose(), FORCED)
    choices = [request.body.get("tool_choice") for request in server.requests]
    assert choices[-3:] in (["required", None, None], [{"type": "any"}, None, None])


async def test_empty_reasoning_is_sent_back(bench):
    body = '{"choices": [{"message": {"content": "Hi.", "reasoning_content": ""}}]}'
    server = await bench.open(FakeModel, lambda _: Reply(body=body))
    await bench.ask("hi", (await bench.ask()).message, "again")
    assert server.requests[-1].messages[2]["reasoning_content"] == ""


async def test_deepseek_takes_a_history_that_another_model_wrote(bench):
    def lacks_it(body):
        return any(
            "reasoning_content" not in m for m in body["messages"] if m["role"] == "assistant"
        )

    refusal = "The `reasoning_content` in the thinking mode must be passed back to the API."
    await bench.open(FakeModel, refusing(lacks_it, refusal))
    assert (await bench.ask("hi", Message("assistant", "Hello."), "again")).message.text == "ok"


async def test_a_template_that_needs_alternating_roles_gets_them(bench):
    refusal = "Conversation roles must alternate user/assistant/user/assistant/..."
    server = await bench.open(FakeModel, refusing(lambda b: len(b["messages"]) > 2, refusal))
    await bench.ask("one", "two")
    assert server.requests[-1].prompt == "one\n\ntwo"


@pytest.mark.parametrize("reason", ["abort", "insufficient_system_resource"])
async def test_a_reply_that_the_server_broke_off_is_an_outage(bench, reason):
    body = f'{{"choices": [{{"message": {{"content": "Ha"}}, "finish_reason": "{reason}"}}]}}'
    await bench.open(FakeModel, lambda _: Reply(body=body))
    with pytest.raises(ModelOutage):
        await bench.ask()


async def test_a_quota_of_nothing_fails_at_once_with_the_cause(world):
    said = "Quota exceeded for metric: generate_content_free_tier_requests, limit: 0, model: x"
    await world.start(lambda _: Reply(said, status=429))
    assert "has no quota" in await world.ask("hi")
    await world.wait(3600)
    assert len(world.requests) == 1


@pytest.mark.parametrize("status", [429, 413])
async def test_a_request_over_a_minutes_tokens_is_compacted(world, status):
    said = "Request too large for x on tokens per min (TPM): Limit 6000, Requested 9000."
    await world.start(lambda request: Reply(said, status=status) if request.size > 24_000 else "ok")
    for _ in range(4):
        assert await world.ask("word " * 1400) == "ok"
    assert "Earlier in this thread" in world.requests[-1].text


async def test_ollama_never_cuts_the_question_away(world):
    world.write("big.txt", "A line of the report, with its figure 12345.\n" * 250)
    reads = turn(call("read_file", path="big.txt"), "Read.")
    async with FakeOllama(lambda r: reads(r) if r.tools else "A summary.") as ollama:
        await world.start(model={"provider": "ollama", "base_url": ollama.base_url})
        for _ in range(4):
            assert await world.ask("What does big.txt say?") == "Read."
        assert max(request.size for request in ollama.requests) // 4 < 4096
        assert "OLLAMA_CONTEXT_LENGTH" in await world.ask("word " * 4000)


async def test_ollamas_answer_to_a_cut_request_is_dropped_and_a_wider_window_is_noticed(bench):
    ollama = await bench.open(FakeOllama)
    with pytest.raises(ContextOverflow, match="only 4,096 tokens"):
        await bench.ask("word " * 4000)
    ollama.context = 16384
    await bench.ask("word " * 4000)
    assert bench.client.window(bench.client.choose()) == 16384


async def test_the_check_of_a_model_names_a_small_window_and_missing_calls(bench):
    ollama = await bench.serve(FakeOllama)
    no_tools, small = await try_model(bench.model(ollama, provider=""))
    assert "did not call a tool" in no_tools
    assert "too small: 4,096 tokens" in small
    assert "OLLAMA_CONTEXT_LENGTH" in small
    ollama.script, ollama.context = lambda _: call("ready"), 16384
    assert await try_model(bench.model(ollama)) == []


async def test_a_tools_picture_is_sent_and_a_blind_model_goes_on_without_it(bench, kind):
    picture = Image("image/png", b"picture")
    asked = Message("assistant", "", (ToolCall("1", "shell", "{}"), ToolCall("2", "shell", "{}")))
    result = Message("tool", "A chart.", call_id="1", images=(picture,))
    history = "hi", asked, result, replace(result, call_id="2", images=())
    server = await bench.open(kind)
    await bench.ask(*history)
    assert picture.base64.encode() in server.requests[-1].raw
    server.script = lambda r: (
        Reply("Images are not supported", status=400) if picture.base64.encode() in r.raw else "ok"
    )
    await bench.ask(*history)
    assert b"A picture that you cannot see" in server.requests[-1].raw


@pytest.mark.parametrize("fingerprint", ["fp_ollama", "b7421-f5e6915"])
async def test_a_local_server_is_held_to_a_call_by_a_schema(bench, fingerprint):
    def script(request):
        is_held = "response_format" in request.body
        text = '{"name": "shell", "arguments": {}}' if is_held else "I would rather talk."
        whole = {"system_fingerprint": fingerprint, "choices": [{"message": {"content": text}}]}
        return Reply(body=json.dumps(whole))

    server = await bench.open(FakeModel, script)
    for _ in range(2):
        assert (await bench.client.complete(bench.client.choose(), FORCED)).message.calls
    assert len(server.requests) == 3
    assert (await bench.ask()).message.text == "I would rather talk."
