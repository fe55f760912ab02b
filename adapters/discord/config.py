"""Discord's section of the config, and what the rest of keepat needs to know about Discord."""

from bot.chat import Platform
from bot.config import Announce, PlatformConfig
from scheduler import Clock
lazy from adapters.discord.platform import Discord


class DiscordConfig(PlatformConfig, frozen=True):
    api_url: str = "https://discord.com/api/v10"
    gateway_url: str = "wss://gateway.discord.gg/"

    chat_id_pattern = r"\d+"
    token_help = "At discord.com/developers/applications: New Application, Bot, Reset Token."
    people_help = "Add others by user or role id, as for Telegram."

    def connect(self, clock: Clock, announce: Announce) -> Platform:
        return Discord(self, self.gateway_url, clock, announce)

    def identity_request(self) -> tuple[str, dict[str, str]]:
        headers = {"Authorization": f"Bot {self.token}", "User-Agent": "DiscordBot (keepat, 1)"}
        return f"{self.api_url.rstrip('/')}/users/@me", headers
