"""Sets up the bot's log, which is rotated and has tokens and keys redacted."""

import logging
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path

from bot.config import Config, Home
from bot.secrets import Secrets

MAX_FILE_BYTES = 2 * 2**20
BACKUP_COUNT = 3


def log_file(home: Home) -> Path:
    return home.data / "keepat.log"


class _Redacting(logging.Formatter):
    def __init__(self, fmt: str, secrets: Secrets) -> None:
        super().__init__(fmt)
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return self._secrets.redact(super().format(record))


def start_logging(config: Config, on_screen: bool) -> None:
    home, secrets = config.home, Secrets(config)
    file = RotatingFileHandler(log_file(home), "a", MAX_FILE_BYTES, BACKUP_COUNT, "utf-8")
    file.setFormatter(_Redacting("%(asctime)s %(levelname)s %(name)s: %(message)s", secrets))
    screen = logging.StreamHandler(sys.stderr)
    screen.setFormatter(_Redacting("%(message)s", secrets))
    screen.setLevel(logging.WARNING)
    screen.addFilter(lambda record: record.name != "py.warnings")  # those go only to the file
    handlers: list[logging.Handler] = [file, screen] if on_screen else [file]
    logging.basicConfig(level=logging.INFO, handlers=handlers, force=True)
    for name in ("httpx", "watchfiles"):  # they log each poll, and each change to a file
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.captureWarnings(True)
