"""Defines, starts and removes the service under systemd or launchd."""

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
TIMEOUT_SECONDS = 60  # for a supervisor to answer, which includes stopping the bot


class Supervisor(Protocol):
    file: Path  # where the definition is installed

    def definition(self) -> str: ...

    def check(self) -> None:
        """Raise `Refusal` if this machine has no such supervisor for this user."""

    def start(self) -> None:
        """Reload the definition, enable it at sign-in, and start or restart the service now."""

    def remove(self) -> None: ...

    def advice(self) -> str:
        """A warning about when the installed service will not run, with the remedy; or ""."""
        return ""

    def startup_log(self) -> str:
        """Where to read what the bot printed before its own log was open."""


def supervisor() -> Supervisor:
    return Launchd() if sys.platform == "darwin" else Systemd()


def _run(*command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"`{' '.join(command)}` did not answer.") from None
    if check and result.returncode:
        raise Refusal(f"`{' '.join(command)}` failed: {result.stderr.strip()}")
    return result


def _home_variables() -> dict[str, str]:
    if os.environ.get("KEEPAT_HOME"):
        return {"KEEPAT_HOME": folders.data_folder()}
    return {n: os.environ[n] for n in ("XDG_CONFIG_HOME", "XDG_DATA_HOME") if os.environ.get(n)}


def _quoted(word: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%"}
    return f'"{word.translate(str.maketrans(escapes))}"'


class Systemd(Supervisor):
    UNIT = "keepat.service"

    def __init__(self) -> None:
        folder = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        self.file = Path(folder, "systemd", "user", self.UNIT)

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
        query = ("systemctl", "--user", "show", "--property=Version")
        if not shutil.which("systemctl") or _run(*query, check=False).returncode:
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
        query = ("loginctl", "show-user", str(os.getuid()), "--property=Linger")
        if shutil.which("loginctl") and "Linger=yes" in _run(*query, check=False).stdout:
            return ""
        return (
            "It runs only while you are signed in. To have it start at boot and stay after you "
            "sign out, run: loginctl enable-linger"
        )

    def startup_log(self) -> str:
        return f"journalctl --user -u {self.UNIT}"


class Launchd(Supervisor):
    LABEL = "local.keepat"

    def __init__(self) -> None:
        self.file = Path.home() / "Library" / "LaunchAgents" / f"{self.LABEL}.plist"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self.LABEL}"

    def definition(self) -> str:
        agent = {
            "Label": self.LABEL,
            "ProgramArguments": list(ARGUMENTS),
            "EnvironmentVariables": _home_variables(),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ExitTimeOut": 30,
            "StandardErrorPath": self.startup_log(),
        }
        return plistlib.dumps(agent).decode()

    def check(self) -> None:
        if _run("launchctl", "print", self._domain, check=False).returncode:
            raise Refusal("launchd runs agents only for a user who is signed in at the Mac.")

    def start(self) -> None:
        _run("launchctl", "enable", self._target)
        self._unload()
        _run("launchctl", "bootstrap", self._domain, str(self.file))

    def remove(self) -> None:
        self._unload()
        self.file.unlink()

    def startup_log(self) -> str:
        return f"{folders.data_folder()}/launchd.log"

    def _unload(self) -> None:
        """Stop the agent and wait: bootout returns early, and bootstrap fails until it is gone."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        _run("launchctl", "bootout", self._target, check=False)
        while not _run("launchctl", "print", self._target, check=False).returncode:
            if time.monotonic() > deadline:
                raise Refusal(f"launchd has not stopped {self.LABEL}.")
            time.sleep(0.1)
