"""Choosing a model, falling back, prices and transcription."""

import asyncio
import socket
import subprocess
import sys

import pytest
from aiohttp import web
from msgspec.structs import replace

from bot.config import ModelConfig, Price
from bot.models.client import DOWN_SECONDS, list_models
from bot.models.messages import ContextOverflow, ModelError, ModelOutage, Usage
from bot.models.presets import PRESETS
from bot.models.transcription import MAX_AUDIO_BYTES
from bot.models.transport import MAX_REPLY_BYTES
from tests.rig import FakeAnthropic, FakeModel, FakeResponses, FakeTranscriber, Reply

DOWN = Reply("Overloaded", status=503)


async def pair(bench, main_script, spare_script=lambda _: "from the spare"):
    main = await bench.serve(FakeModel, main_script)
    spare = await bench.serve(FakeAnthropic, spare_script)
    bench.start(bench.model(main), fallback=(bench.model(spare, "spare"),))
    return main, spare


async def test_a_model_is_chosen_by_name(bench):
    default = ModelConfig(name="big", provider="ollama", price=Price(input=1, output=1))
    client = bench.start(default, fallback=(ModelConfig(name="Spare", provider="vllm"),))
    assert client.choose().name == "big"
    assert client.choose("spare").provider == "vllm"
    other = client.choose("small")
    assert (other.name, other.provider, other.price) == ("small", "ollama", None)


def as_openai(monkeypatch, server):
    """Make a stand-in OpenAI's own address."""
    monkeypatch.setitem(PRESETS, "openai", replace(PRESETS["openai"], base_url=server.base_url))


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        (None, "No model is set up"),
        (ModelConfig(name="scripted"), "no API key.*OPENAI_API_KEY"),
        (ModelConfig(api_key="key"), "no name"),
    ],
)
async def test_a_missing_setting_says_what_to_add(bench, monkeypatch, model, advice):
    as_openai(monkeypatch, server := await bench.serve())
    bench.start(model)
    with pytest.raises(ModelError, match=advice):
        await bench.ask()
    assert not server.requests


async def test_the_fallback_answers_while_the_model_is_down(bench):
    main, _ = await pair(bench, lambda _: DOWN)
    assert [(await bench.ask()).model for _ in range(3)] == ["spare"] * 3
    assert len(main.requests) == 1
    main.script = lambda _: "back"
    bench.time += DOWN_SECONDS
    assert (await bench.ask()).message.text == "back"


async def test_with_all_down_each_is_tried_and_the_shortest_wait_is_asked(bench):
    def busy(seconds):
        return lambda _: Reply(status=429, headers={"Retry-After": seconds})

    main, spare = await pair(bench, busy("30"), busy("8"))
    for _ in range(2):
        with pytest.raises(ModelOutage) as raised:
            await bench.ask()
    assert raised.value.after == 8
    assert len(main.requests) == len(spare.requests) == 2


async def test_a_broken_fallback_leaves_it_an_outage_and_is_named(bench):
    await pair(bench, lambda _: DOWN, lambda _: Reply(status=401))
    with pytest.raises(ModelOutage, match=r"Overloaded\nFallback spare: The API key was refused"):
        await bench.ask()


async def test_a_refused_key_is_not_hidden_by_the_fallback(bench):
    _, spare = await pair(bench, lambda _: Reply(status=401))
    with pytest.raises(ModelError, match="key was refused"):
        await bench.ask()
    assert not spare.requests


async def test_a_server_that_is_off_is_an_outage(bench):
    with socket.socket() as undelivered_alerts:
        undelivered_alerts.bind(("127.0.0.1", 0))
        bench.start(
            ModelConfig(base_url=f"http://127.0.0.1:{undelivered_alerts.getsockname()[1]}/v1")
        )
        with pytest.raises(ModelOutage, match="Cannot connect"):
            await bench.ask()


async def test_a_server_that_never_answers_is_an_outage(bench):
    await bench.open(FakeModel, lambda _: asyncio.Event().wait(), timeout=0.2)
    with pytest.raises(ModelOutage, match="sent nothing"):
        await bench.ask()


async def test_a_connection_closed_as_it_is_reused_is_no_outage(bench):
    seen = set()

    async def hang_up_on_reuse(http, handler):
        if http.transport in seen:
            http.transport.close()
        seen.add(http.transport)
        return await handler(http)

    server = FakeModel()
    server.app.middlewares.append(web.middleware(hang_up_on_reuse))
    bench.start(bench.model(await bench.stack.enter_async_context(server)))
    assert [(await bench.ask()).message.text for _ in range(2)] == ["ok", "ok"]
    assert len(seen) == 2


@pytest.mark.parametrize(
    ("start", "size", "advice"),
    [("<html>", 0, "Check provider"), (":", MAX_REPLY_BYTES, "ran past")],
)
async def test_what_is_no_reply_at_all_is_refused(bench, start, size, advice):
    await bench.open(FakeModel, lambda _: Reply(body=start + "x" * size))
    with pytest.raises(ModelError, match=advice):
        await bench.ask()


async def test_a_model_that_wants_the_responses_format_is_remembered(bench):
    server = await bench.open(FakeResponses)
    await bench.ask()
    bench.start(bench.model(server))
    await bench.ask()
    assert (server.turned_away, len(server.requests)) == (1, 2)
    assert server.requests[0].body["store"] is False


async def test_a_window_that_has_grown_is_unlearnt(bench):
    server = await bench.open()
    server.window = 500
    with pytest.raises(ContextOverflow):
        await bench.ask("word " * 1000)
    server.window = 5000
    await bench.ask("word " * 1000)
    assert bench.client.window(bench.client.choose()) > 500


async def test_the_first_call_is_priced_from_the_list_and_the_price_is_kept(bench):
    from_list = "import genai_prices as g; print(g.calc_price(g.Usage(input_tokens=300000, "
    from_list += "cache_read_tokens=1000, output_tokens=500), 'gpt-5.4').total_price)"
    expected = float(subprocess.check_output([sys.executable, "-c", from_list]))
    reply = Reply("hi", tokens=(300_000, 500), cached=1000)
    server = await bench.open(FakeModel, lambda _: reply, name="gpt-5.4")
    usage = (await bench.ask()).usage
    assert usage.usd == pytest.approx(expected)
    assert "genai_prices" not in sys.modules

    restarted = bench.start(bench.model(server, "gpt-5.4"))
    assert restarted.price(restarted.choose(), usage) == pytest.approx(expected)
    assert restarted.window(restarted.choose()) > 200_000
    kept = dict(bench.settings)
    await bench.ask()
    assert all(bench.settings[key] is value for key, value in kept.items())


async def test_a_local_model_is_not_looked_up_and_has_no_price(bench):
    await bench.open(name="deepseek-r1")
    assert (await bench.ask()).usage.usd == 0
    assert bench.client.price(bench.client.choose(), Usage(1, 1)) is None
    assert not bench.settings


@pytest.mark.parametrize("kind", [FakeModel, FakeAnthropic])
async def test_a_provider_lists_its_models(bench, kind):
    assert await list_models(bench.model(await bench.serve(kind))) == ["scripted"]


async def test_a_voice_note_is_transcribed(bench):
    server = await bench.serve(FakeTranscriber, " call the dentist\n")
    hears = ModelConfig(name="whisper", base_url=server.base_url, api_key="key")
    client = bench.start(transcription=hears)
    assert (await client.transcribe('my "voice".OGA', b"OggS"))[0] == "call the dentist"
    [heard] = server.recordings
    assert (heard.model, heard.audio, heard.authorization) == ("whisper", b"OggS", "Bearer key")
    with pytest.raises(ModelError, match="over 25 MB"):
        await client.transcribe("long.mp3", bytes(MAX_AUDIO_BYTES + 1))


async def test_without_a_transcriber_a_voice_note_says_what_to_set(bench):
    await bench.open()
    with pytest.raises(ModelError, match="transcription:"):
        await bench.client.transcribe("voice.ogg", b"OggS")


async def test_openai_itself_transcribes_with_no_more_settings(bench, monkeypatch):
    as_openai(monkeypatch, server := await bench.serve(FakeTranscriber))
    client = bench.start(ModelConfig(name="scripted", api_key="key"))
    assert (await client.transcribe("voice.ogg", b"OggS"))[0] == "hello"
    assert server.recordings[0].model == "gpt-transcribe"
