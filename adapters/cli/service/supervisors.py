"""How to describe the bot to systemd and to launchd, and how to ask each of them about it."""

import os
import plistlib
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Protocol

from adapters.app import folders
from adapters.app.launch import COMMAND
from bot.errors import Refusal

ARGUMENTS = (*COMMAND, "run", "--as", "service")
SECONDS = 60  # for a supervisor to answer, which includes stopping the bot


class Supervisor(Protocol):
    @property
    def file(self) -> Path: ...

    def definition(self) -> str: ...

    def check(self) -> None:
        """Raise `Refusal` if this machine has no such supervisor for this user."""

    def start(self) -> None:
        """Read the definition afresh, start at sign-in, and start or restart now."""

    def remove(self) -> None: ...

    def advice(self) -> str:
        """When the service does not run although it is installed, and what to do; or ""."""

    def complaints(self) -> str:
        """Where to read what the bot printed before its own log was open."""


def supervisor() -> Supervisor:
    return Launchd() if sys.platform == "darwin" else Systemd()


def _run(*command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise Refusal(f"`{' '.join(command)}` did not answer.") from None
    if check and done.returncode:
        raise Refusal(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    return done


def _home_variables() -> dict[str, str]:
    if os.environ.get("KEEPAT_HOME"):
        return {"KEEPAT_HOME": folders.data_folder()}
    return {n: os.environ[n] for n in ("XDG_CONFIG_HOME", "XDG_DATA_HOME") if os.environ.get(n)}


def _quoted(word: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%"}
    return f'"{word.translate(str.maketrans(escapes))}"'


class Systemd:
    UNIT = "keepat.service"

    @property
    def file(self) -> Path:
        folder = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        return Path(folder, "systemd", "user", self.UNIT)

    def definition(self) -> str:
        variables = (f"Environment={_quoted(f'{n}={v}')}" for n, v in _home_variables().items())
        lines = [
            "[Unit]",
            "Description=keepat",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            f"ExecStart={' '.join(map(_quoted, ARGUMENTS))}",
            *variables,
            "Restart=on-failure",
            "RestartSec=5",
            "# The bot ends its own commands, and outlives one that runs out of memory.",
            "KillMode=mixed",
            "OOMPolicy=continue",
            "TimeoutStopSec=30",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "\n".join(lines) + "\n"

    def check(self) -> None:
        asked = ("systemctl", "--user", "show", "--property=Version")
        if not shutil.which("systemctl") or _run(*asked, check=False).returncode:
            raise Refusal(
                "systemd is not running for this user. Sign in directly or by ssh, not by su or "
                "sudo. On WSL, put systemd=true under [boot] in /etc/wsl.conf. In a container, "
                "make `keepat run` its command."
            )

    def start(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", self.UNIT)
        _run("systemctl", "--user", "restart", self.UNIT)

    def remove(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self.UNIT)
        self.file.unlink()
        _run("systemctl", "--user", "daemon-reload")

    def advice(self) -> str:
        asked = ("loginctl", "show-user", str(os.getuid()), "--property=Linger")
        if shutil.which("loginctl") and "Linger=yes" in _run(*asked, check=False).stdout:
            return ""
        return (
            "It runs only while you are signed in. To have it start at boot and stay after you "
            "sign out, run: loginctl enable-linger"
        )

    def complaints(self) -> str:
        return f"journalctl --user -u {self.UNIT}"


class Launchd:
    LABEL = "local.keepat"

    @property
    def file(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self.LABEL}.plist"

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    def definition(self) -> str:
        agent = {
            "Label": self.LABEL,
            "ProgramArguments": list(ARGUMENTS),
            "EnvironmentVariables": _home_variables(),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ExitTimeOut": 30,
            "StandardErrorPath": self.complaints(),
        }
        return plistlib.dumps(agent).decode()

    def check(self) -> None:
        if _run("launchctl", "print", self._domain, check=False).returncode:
            raise Refusal("launchd runs agents only for a user who is signed in at the Mac.")

    def start(self) -> None:
        target = f"{self._domain}/{self.LABEL}"
        _run("launchctl", "enable", target)
        self._unload()
        _run("launchctl", "bootstrap", self._domain, str(self.file))

    def remove(self) -> None:
        self._unload()
        self.file.unlink()

    def advice(self) -> str:
        return ""

    def complaints(self) -> str:
        return f"{folders.data_folder()}/launchd.log"

    def _unload(self) -> None:
        """bootout returns before the agent has gone, and bootstrap fails until it has."""
        target, deadline = f"{self._domain}/{self.LABEL}", time.monotonic() + SECONDS
        _run("launchctl", "bootout", target, check=False)
        while not _run("launchctl", "print", target, check=False).returncode:
            if time.monotonic() > deadline:
                raise Refusal(f"launchd has not stopped {self.LABEL}.")
            time.sleep(0.1)
