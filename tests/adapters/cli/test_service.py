"""The service: its definitions and its commands."""

import asyncio
import os
import plistlib
import shutil
import stat
import subprocess

import pytest

from adapters.app.config.load import load
from adapters.cli.service import environment
from adapters.cli.service.supervisors import ARGUMENTS, Launchd, Systemd
from bot.config import Home

KEY = "sk-only-in-this-shell"

# Like systemd, it runs the unit's command with the unit's variables and no others.
SYSTEMCTL = r"""#!/bin/sh
unit="$HOME/.config/systemd/user/keepat.service"
echo "$*" >> "$HOME/asked"
case "$2" in restart | disable) [ -f "$HOME/pid" ] && kill "$(cat "$HOME/pid")" ;; esac
if [ "$2" = restart ]; then
  variables=$(sed -n 's/^Environment=//p' "$unit")
  eval "exec env -i HOME='$HOME' $variables $(sed -n 's/^ExecStart=//p' "$unit")" >/dev/null 2>&1 &
  echo $! > "$HOME/pid"
fi
exit 0
"""


def program(folder, name, script):
    (folder / name).write_text(script)
    (folder / name).chmod(0o755)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_the_unit(tmp_path, monkeypatch):
    monkeypatch.setenv("KEEPAT_HOME", str(tmp_path / 'my 100% "home" \\ $X'))
    unit = tmp_path / "keepat.service"
    unit.write_text(Systemd().definition())
    command = ["systemd-analyze", "--user", "verify", unit]
    environ = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    checked = subprocess.run(command, env=environ, capture_output=True, text=True, check=False)
    assert checked.returncode == 0
    assert "keepat.service" not in checked.stdout + checked.stderr


def test_the_launchd_agent_starts_at_sign_in_and_after_a_crash(tmp_path, monkeypatch):
    monkeypatch.setenv("KEEPAT_HOME", str(tmp_path / "a <&> b"))
    agent = plistlib.loads(Launchd().definition().encode())
    assert agent["ProgramArguments"] == list(ARGUMENTS)
    assert agent["EnvironmentVariables"] == {"KEEPAT_HOME": str(tmp_path / "a <&> b")}
    assert (agent["RunAtLoad"], agent["KeepAlive"]) == (True, {"SuccessfulExit": False})


async def test_the_service_runs_on_saved_variables_and_uninstalling_keeps_the_data(keepat):
    program(keepat.user, "systemctl", SYSTEMCTL)
    program(keepat.user, "loginctl", "#!/bin/sh\necho Linger=no\n")
    keepat.environ |= {"PATH": f"{keepat.user}:{os.environ['PATH']}", "KEY": KEY, "OTHER": "x"}
    keepat.configure(model={"name": "m", "base_url": keepat.model.base_url, "api_key": "${KEY}"})

    installed = await keepat("service", "install")
    assert (installed.status, installed.err) == (0, "")
    assert "enable-linger" in installed.out
    assert "--user enable keepat.service" in (keepat.user / "asked").read_text()
    saved = keepat.home / "service-environment.json"
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert KEY in saved.read_text()
    assert "OTHER" not in saved.read_text()
    assert KEY not in (keepat.user / ".config/systemd/user/keepat.service").read_text()

    keepat.environ["KEY"] = "a-newer-key"
    status, doctor, logs = await asyncio.gather(
        *(keepat("service", action) for action in ("status", "doctor", "logs"))
    )
    assert (status.status, doctor.status) == (0, 0)
    assert "another KEY" in doctor.out
    assert "keepat is running" in logs.out

    assert (await keepat("service", "uninstall")).status == 0
    await keepat.gone()
    assert not saved.exists()
    assert (keepat.home / "keepat.db").exists()


async def test_without_systemd_install_says_so_and_writes_nothing(keepat):
    keepat.environ["PATH"] = "/nowhere"
    result = await keepat("service", "install")
    assert result.status == 1
    assert "systemd is not running" in result.err
    assert list(keepat.user.iterdir()) == []


def test_a_workers_own_variables_are_saved_for_the_service(tmp_path):
    (tmp_path / "config.yaml").write_text("workers: {claude: {}}")
    config = load(Home(tmp_path, tmp_path), {})
    environ = {"CLAUDE_CODE_OAUTH_TOKEN": "t", "CODEX_HOME": "/other"}
    assert environment.needed(config, environ) == {"CLAUDE_CODE_OAUTH_TOKEN": "t"}
