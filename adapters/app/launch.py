"""Connects to the bot, first starting one in the background if none is running."""

import os
import sys
import time
lazy import subprocess
lazy import tempfile

from adapters.app import folders
from adapters.terminal.client import Client, connect
lazy from adapters.terminal.frames import HostMode

START_TIMEOUT_SECONDS = 60  # for a process that holds the lock to start answering
POLL_SECONDS = 0.01
COMMAND = (sys.executable, "-P", "-m", "adapters.cli")  # -P: the user's folder may have a `bot`


def connect_or_start(mode: HostMode) -> Client:
    """Connect to a bot. Mode "command" accepts any bot; "background" needs a fully running one."""
    data, announced = folders.data_folder(), False
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        client = connect(data)
        if client is None and (lock := folders.try_lock(data)) is not None:
            client = _start(data, mode, lock)
        if client and (client.mode != "command" or mode == "command"):
            return client
        if client:
            client.close()
            if not announced:
                print("Waiting for another keepat command to finish…", file=sys.stderr)
            deadline, announced = time.monotonic() + START_TIMEOUT_SECONDS, True
        time.sleep(POLL_SECONDS * (20 if announced else 1))
    raise TimeoutError(f"A keepat process holds {data} but does not answer. See keepat.log there.")


def _start(data: str, mode: HostMode, lock: int) -> Client | None:
    """Pass the lock to a new process, so that commands which race start only one."""
    environment = dict(os.environ)
    if environment.get("KEEPAT_HOME"):
        environment["KEEPAT_HOME"] = data  # a relative one would not survive the change of folder
    with tempfile.TemporaryFile(dir=data) as stderr:
        child = subprocess.Popen(
            [*COMMAND, "run", "--as", mode, "--lock", str(lock)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            cwd="/",
            env=environment,
            pass_fds=[lock],
            start_new_session=True,
        )
        os.close(lock)
        while child.poll() is None:
            if client := connect(data):
                return client
            time.sleep(POLL_SECONDS)
        if child.returncode == 0:  # it exited so that another bot could take over
            return None
        stderr.seek(0)
        error = stderr.read().decode(errors="replace").strip()
        raise ChildProcessError(error or f"The bot could not start. See {data}/keepat.log.")
