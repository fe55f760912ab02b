"""The providers' own SDKs accept what the stand-ins send, and their types what keepat sends."""

import json

import pytest
lazy import anthropic
lazy import openai
lazy from anthropic.types.message_create_params import MessageCreateParamsStreaming
lazy from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
lazy from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
lazy from pydantic import TypeAdapter

from bot.models.messages import Image, Message
from tests.rig import FakeAnthropic, FakeModel, FakeResponses, FakeTranscriber, Reply

ANSWER = Reply(
    "Looking.", [("shell", {"command": "ls"})], tokens=(50, 9), cached=20, thinking="Hm."
)
HELLO = [{"role": "user", "content": "hi"}]
STRICT = {"api_key": "key", "max_retries": 0, "_strict_response_validation": True}


async def test_openais_sdk_reads_the_stand_ins(bench):
    chat = await bench.serve(FakeModel, lambda _: ANSWER)
    async with openai.AsyncOpenAI(base_url=chat.base_url, **STRICT) as sdk:
        asked = {"model": "m", "messages": HELLO}
        usage = {"include_usage": True}
        async with sdk.chat.completions.stream(**asked, stream_options=usage) as stream:
            streamed = await stream.get_final_completion()
        for answer in (streamed, await sdk.chat.completions.create(**asked)):
            message = answer.choices[0].message
            assert message.content == "Looking."
            assert json.loads(message.tool_calls[0].function.arguments) == {"command": "ls"}
            assert answer.usage.prompt_tokens_details.cached_tokens == 20
        assert [model.id async for model in sdk.models.list()] == ["scripted"]
        chat.window = 1
        with pytest.raises(openai.BadRequestError) as raised:
            await sdk.chat.completions.create(**asked)
        assert raised.value.code == "context_length_exceeded"

        sdk.base_url = (await bench.serve(FakeResponses, lambda _: ANSWER)).base_url
        events = [e async for e in await sdk.responses.create(model="m", input=HELLO, stream=True)]
        assert events[-1].response.output_text == "Looking."
        assert events[-1].response.usage.input_tokens_details.cached_tokens == 20

        sdk.base_url = (await bench.serve(FakeTranscriber, "hello")).base_url
        heard = await sdk.audio.transcriptions.create(model="m", file=("a.ogg", b"OggS"))
        assert heard.text == "hello"


async def test_anthropics_sdk_reads_the_stand_in(bench):
    server = await bench.serve(FakeAnthropic, lambda _: ANSWER)
    async with anthropic.AsyncAnthropic(base_url=server.url, **STRICT) as sdk:
        asked = {"model": "m", "messages": HELLO, "max_tokens": 100}
        async with sdk.messages.stream(**asked) as stream:
            message = await stream.get_final_message()
        thinking, text, use = message.content
        assert (thinking.thinking, text.text, use.input) == ("Hm.", "Looking.", {"command": "ls"})
        assert (message.usage.input_tokens, message.usage.output_tokens) == (30, 9)
        assert [model.id async for model in sdk.models.list()] == ["scripted"]
        server.script = lambda _: Reply(status=429)
        with pytest.raises(anthropic.RateLimitError):
            await sdk.messages.create(**asked, stream=True)


def unrolled(value):
    """Pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: unrolled(each) for key, each in value.items()}
    return value if isinstance(value, str | int | None) else [*map(unrolled, value)]


async def test_requests_fit_the_sdks_types(bench, kind):
    form = {
        FakeModel: CompletionCreateParamsStreaming,
        FakeAnthropic: MessageCreateParamsStreaming,
        FakeResponses: ResponseCreateParamsStreaming,
    }[kind]
    server = await bench.open(kind, lambda _: ANSWER)
    photo = Message("user", "look", images=(Image("image/png", b"\x89PNG"),))
    await bench.ask(photo, *bench.answered(await bench.ask(photo)))
    body = server.requests[-1].body
    for message in body.get("messages", ()):
        message.pop("reasoning_content", None)  # sent only to a server that made it
    adapter = TypeAdapter(form)
    assert unrolled(adapter.validate_python(body)) == body
