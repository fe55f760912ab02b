"""The bot's log file."""

import logging

from adapters.app.logs import log_file, start_logging
from adapters.telegram.config import TelegramConfig
from bot.config import Config, Home
from tests.rig import FakeTelegram


def test_the_log_rotates_and_holds_no_token(tmp_path, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    home, token = Home(tmp_path, tmp_path), FakeTelegram.token
    config = Config(home=home, platforms={"telegram": TelegramConfig(token=token)})
    start_logging(config, on_screen=False)
    for _ in range(12):
        logging.getLogger("test").error("x" * 900_000, exc_info=OSError(f"/bot{token}/getMe"))
    logging.root.handlers[0].close()
    logging.captureWarnings(False)
    assert len(list(tmp_path.iterdir())) == 4
    assert "/bot[redacted]/getMe" in log_file(home).read_text()
