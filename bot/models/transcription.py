"""Turns a voice note into text, with OpenAI's transcription API."""

from pathlib import PurePath

from msgspec import Struct
from msgspec.structs import replace

from bot.config import CoreConfig, ModelConfig
from bot.models.chat_completions import ChatCompletions
from bot.models.messages import ModelError, Usage
from bot.models.presets import is_hosted, resolve
lazy from bot.models.transport import Transport

MAX_AUDIO_BYTES = 25 * 2**20
DEFAULT_MODEL = "gpt-transcribe"
# For a server that counts no tokens: speech at 32 kbit/s, and OpenAI's tokens for a second of it.
BYTES_PER_SECOND, TOKENS_PER_SECOND = 4000, 17
NO_MODEL = (
    "Voice notes need a transcription model. Type your message, or put this in config.yaml:"
    f"\ntranscription: {{provider: openai, name: {DEFAULT_MODEL}, api_key: KEY}}"
)


class _Counted(Struct, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0


class _Transcript(Struct):
    text: str
    usage: _Counted | None = None


def model_for(config: CoreConfig) -> ModelConfig:
    if config.transcription:
        model = resolve(config.transcription, {})
        return replace(model, name=model.name or DEFAULT_MODEL)
    main = config.model and resolve(config.model, {})
    if main and main.provider == "openai" and is_hosted(main):
        return replace(main, name=DEFAULT_MODEL, price=None, context_window=None)
    raise ModelError(NO_MODEL)


async def transcribe(
    transport: Transport, model: ModelConfig, name: str, audio: bytes
) -> tuple[str, Usage]:
    if len(audio) > MAX_AUDIO_BYTES:
        raise ModelError(f"The recording is over {MAX_AUDIO_BYTES >> 20} MB. Send it in parts.")
    # The format is told by the suffix, and Telegram's names for Ogg are not on OpenAI's list.
    suffix = PurePath(name).suffix.lower()
    suffix = ".ogg" if suffix in ("", ".oga", ".opus") else suffix
    transcript = await transport.fetch(
        model,
        "POST",
        "/audio/transcriptions",
        _Transcript,
        headers=ChatCompletions(model).headers,
        data={"model": model.name},
        files={"file": (f"audio{suffix}", audio)},
    )
    text, counted = transcript.text.strip(), transcript.usage or _Counted()
    seconds = counted.seconds or len(audio) / BYTES_PER_SECOND
    heard = counted.input_tokens or int(seconds * TOKENS_PER_SECOND) + 1
    return text, Usage(heard, counted.output_tokens or len(text.encode()) // 4)
