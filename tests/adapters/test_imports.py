"""The bot loads only the parts of its libraries that it uses. Each test needs a new interpreter."""

import subprocess
import sys

START = """
import sys
from adapters.cli import run
run._import_libraries()

import asyncio, pathlib
from bot.config import Home
from scheduler import SystemClock

folder = pathlib.Path(sys.argv[1])
config = asyncio.run(run._load(Home(folder, folder)))
config.platforms["telegram"].connect(SystemClock(), print)
"""


def after_start(folder, code):
    folder.joinpath("config.yaml").write_text("timezone: UTC\ntelegram: {token: '1:a'}")
    command = [sys.executable, "-c", START + code, folder]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.split()


def test_large_modules_that_it_never_uses_are_left_out(tmp_path):
    loaded = set(after_start(tmp_path, "print(*sys.modules)"))
    assert {"telegram", "httpx", "bot.jobs.goal.judge"} <= loaded
    assert not {"cryptography", "ruamel.yaml", "lzma", "typing_extensions", "idna"} & loaded


def test_all_that_was_left_out_or_put_off_can_still_be_loaded(tmp_path):
    code = """
import cryptography, lzma, typing_extensions
for name, module in [*sys.modules.items()]:
    if name.startswith(("telegram", "httpx", "msgspec", "asyncio", "logging", "shutil")):
        for key in [*vars(module)]:
            getattr(module, key)
print(sys.modules["telegram"].InlineQueryResultGif.__name__, sys.get_lazy_imports())
"""
    assert after_start(tmp_path, code) == ["InlineQueryResultGif", "normal"]
