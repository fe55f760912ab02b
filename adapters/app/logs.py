"""The bot's log: rotated, and with no token or key in it."""

import logging
import logging.handlers
import sys
from pathlib import Path

from bot.config import Config, Home
from bot.secrets import Secrets

LARGEST = 2 * 2**20  # bytes in a file
KEPT = 3  # older files


def log_file(home: Home) -> Path:
    return home.data / "keepat.log"


class _Redacting(logging.Formatter):
    def __init__(self, layout: str, secrets: Secrets) -> None:
        super().__init__(layout)
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return self._secrets.redact(super().format(record))


def start_logging(config: Config, on_screen: bool) -> None:
    home, secrets = config.home, Secrets(config)
    file = logging.handlers.RotatingFileHandler(log_file(home), "a", LARGEST, KEPT, "utf-8")
    file.setFormatter(_Redacting("%(asctime)s %(levelname)s %(name)s: %(message)s", secrets))
    screen = logging.StreamHandler(sys.stderr)
    screen.setFormatter(_Redacting("%(message)s", secrets))
    screen.setLevel(logging.WARNING)
    screen.addFilter(lambda record: record.name != "py.warnings")  # libraries' own; see the file
    handlers: list[logging.Handler] = [file, screen] if on_screen else [file]
    logging.basicConfig(level=logging.INFO, handlers=handlers, force=True)
    logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs each poll
    logging.captureWarnings(True)
