"""Gets a line to the bot, starting one in the background if none holds the home."""

import os
import sys
import time

from adapters.app import folders
from adapters.terminal.client import Client, connect

PATIENCE = 60  # seconds for a process that holds the lock to start answering
PAUSE = 0.01
COMMAND = (sys.executable, "-P", "-m", "adapters.cli")  # -P: the user's folder may have a `bot`


def reach(role: str) -> Client:
    """A line to a bot that has at least that role: "command", or "background" for a whole one."""
    data, deadline, told = folders.data_folder(), time.monotonic() + PATIENCE, False
    while time.monotonic() < deadline:
        line = connect(data)
        if line is None and (lock := folders.try_lock(data)) is not None:
            line = _start(data, role, lock)
        if line and (line.role != "command" or role == "command"):
            return line
        if line:
            line.close()
            if not told:
                print("Waiting for another keepat command to finish…", file=sys.stderr)
            deadline, told = time.monotonic() + PATIENCE, True
        time.sleep(PAUSE * (20 if told else 1))
    raise TimeoutError(f"A keepat process holds {data} but does not answer. See keepat.log there.")


def _start(data: str, role: str, lock: int) -> Client | None:
    """Hand the lock to a new process, so that commands which race start only one."""
    import subprocess
    import tempfile

    environment = dict(os.environ)
    if environment.get("KEEPAT_HOME"):
        environment["KEEPAT_HOME"] = data  # a relative one would not survive the change of folder
    with tempfile.TemporaryFile(dir=data) as complaints:
        child = subprocess.Popen(
            [*COMMAND, "run", "--as", role, "--lock", str(lock)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=complaints,
            cwd="/",
            env=environment,
            pass_fds=[lock],
            start_new_session=True,
        )
        os.close(lock)
        while child.poll() is None:
            if line := connect(data):
                return line
            time.sleep(PAUSE)
        if child.returncode == 0:  # it made way for another bot
            return None
        complaints.seek(0)
        said = complaints.read().decode(errors="replace").strip()
        raise ChildProcessError(said or f"The bot could not start. See {data}/keepat.log.")
