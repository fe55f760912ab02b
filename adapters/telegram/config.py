"""Telegram's section of the config, and what the rest of keepat needs to know about Telegram."""

from bot.chat import Platform
from bot.config import Announce, PlatformConfig
from bot.imports import lightly
from scheduler import Clock
lazy from adapters.telegram.platform import Telegram


class TelegramConfig(PlatformConfig, frozen=True):
    api_url: str = "https://api.telegram.org"

    chat_id_pattern = r"-?\d+(:\d+)?"
    chat_id_forms = ("ID", "ID:TOPIC")
    private_chat_has_user_id = True
    token_help = "In Telegram, send /newbot to @BotFather and copy the token."
    people_help = "Add others by id: owners, approvers, members."
    pairing_link = "https://t.me/{username}?start={code}"

    def connect(self, clock: Clock, announce: Announce) -> Platform:
        with lightly("cryptography"):  # it costs 8 MB, and only Passport's `Credentials` need it
            import telegramify_markdown  # noqa: F401, PLC0415
            from telegram import Bot, Credentials  # noqa: F401, PLC0415
        return Telegram(self, clock)

    def identity_request(self) -> tuple[str, dict[str, str]]:
        return f"{self.api_url.rstrip('/')}/bot{self.token}/getMe", {}
