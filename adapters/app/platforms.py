"""The list of chat platforms. A new one is a folder in `adapters/` and an entry here."""

from adapters.discord.config import DiscordConfig
from adapters.notify import Notify
from adapters.telegram.config import TelegramConfig
from bot.chat import Platform
from bot.config import Announce, Config, PlatformConfig
from scheduler import Clock

# Each name is a section of config.yaml and the first part of that platform's chat addresses.
PLATFORMS: dict[str, type[PlatformConfig]] = {
    "telegram": TelegramConfig,
    "discord": DiscordConfig,
}


def remote_platforms(config: Config, clock: Clock, announce: Announce) -> list[Platform]:
    """The notify targets, and each platform that has a token."""
    enabled = (section for section in config.platforms.values() if section.token)
    return [Notify(config.notify), *(section.connect(clock, announce) for section in enabled)]
