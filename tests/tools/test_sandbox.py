"""What the operating system keeps a sandboxed command from, on files that the tests make."""

import asyncio
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from bot.authority import Grant
from bot.config import ModelConfig, SandboxConfig
from bot.tools.shell import shell
from bot.workspace.sandbox import bubblewrap, caches

pytestmark = pytest.mark.sandbox
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="about bubblewrap")

NETWORK = [Grant("network")]
WITH_PYTHON = SandboxConfig(read=(sys.base_prefix,))


def python(code):
    return shlex.join([os.path.realpath(sys.executable), "-Sc", code])


@pytest.mark.parametrize("command", ["ls; touch m", "ls $(touch m)", "ls > m", "env touch m"])
async def test_read_only_writes_nothing_however_it_is_spelled(context_at, folders, command):
    outcome = await shell(context_at("read-only"), command)
    assert "touch" in outcome.output or "m:" in outcome.output
    assert not (folders.workspace / "m").exists()


async def test_safe_writes_in_the_workspace_and_says_how_to_ask_for_more(context_at, folders):
    outcome = await shell(context_at(), "echo in > a; echo x > $TMPDIR/t && echo out > ../b")
    assert (folders.workspace / "a").read_text() == "in\n"
    assert not (folders.user / "b").exists()
    assert "outside=true" in outcome.remark


async def test_homes_are_hidden_through_symlinks_dots_and_descriptors(context_at, folders):
    (folders.workspace / "link").symlink_to(folders.user / ".ssh")
    (folders.workspace / "mine").write_text("visible\n")
    ways = f"mine ~/.ssh/key ../.ssh/key link/key {folders.own}/* /proc/*/fd/*/../.ssh/key"
    outcome = await shell(context_at(), f"cat {ways} /proc/*/root{folders.user}/.ssh/key")
    assert "visible" in outcome.output
    assert "secret" not in outcome.output


async def test_keepats_home_stays_hidden_and_in_place_inside_the_workspace(context_at, folders):
    ctx = context_at(workspace=folders.user)
    await shell(ctx, "mv .local moved; mv .local/share .local/moved")
    outcome = await shell(ctx, "grep -r secret .; touch .local/share/keepat/config.yaml")
    assert "user's secret" in outcome.output
    assert "keepat's secret" not in outcome.output
    assert {path.name for path in folders.own.iterdir()} == {"keepat.db", "caches"}


async def test_a_chats_workspace_sees_neither_its_neighbour_nor_the_owners(context_at, folders):
    (folders.workspace / "mind.md").write_text("the owner's secret")
    shown = SandboxConfig(read=("~",))
    one, two = (context_at(workspace=folders.own / "workspaces" / n, sandbox=shown) for n in "12")
    await one.workspace.create()
    await two.workspace.create()
    assert (await shell(one, "echo a secret > note")).ok
    outcome = await shell(two, "echo own > note; cat note ../1/note ../../*.db ~/keepat/mind.md")
    assert outcome.output.startswith("own\n")
    assert "secret" not in outcome.output


async def test_spilled_output_can_be_read_but_not_written(context_at):
    ctx = context_at()
    ctx.workspace._output_folder.mkdir(parents=True)
    (ctx.workspace._output_folder / "long").write_text("the rest\n")
    outcome = await shell(
        ctx, f"cat {ctx.workspace._output_folder}/long; rm {ctx.workspace._output_folder}/long"
    )
    assert outcome.output.startswith("the rest\n")
    assert (ctx.workspace._output_folder / "long").exists()


async def test_a_toolchain_on_path_works_without_its_credentials(context_at, folders, monkeypatch):
    cargo = folders.user / ".cargo"
    for name in ("bin", "lib"):
        (cargo / name).mkdir(parents=True)
    (cargo / "lib/data").write_text("it works\n")
    (cargo / "credentials.toml").write_text("a secret")
    (cargo / "bin/tool").write_text("#!/bin/sh\ncat ~/.cargo/lib/data ~/.cargo/cred* ~/.ssh/key")
    (cargo / "bin/tool").chmod(0o755)
    (folders.workspace / "bin").symlink_to(folders.user / ".ssh")
    entries = (cargo / "bin", folders.user, folders.workspace / "bin", "/usr/bin", "/bin")
    monkeypatch.setenv("PATH", ":".join(map(str, entries)))
    outcome = await shell(context_at(), "tool")
    assert outcome.output.startswith("it works\n")
    assert "secret" not in outcome.output


async def test_a_listed_path_and_a_workspace_work_by_their_symlinked_names(context_at, folders):
    (folders.user / "alias").symlink_to(folders.workspace)
    (folders.user / "shown").symlink_to(folders.user / ".ssh/key")
    ctx = context_at(workspace=folders.user / "alias", sandbox=SandboxConfig(read=("~/shown",)))
    assert (await shell(ctx, "cp ~/shown ~/alias/copy")).ok
    assert (folders.workspace / "copy").read_text() == "the user's secret\n"


@pytest.mark.git
async def test_git_commits_as_the_user_but_its_hooks_and_config_hold(context_at, folders):
    (folders.user / ".gitconfig").write_text("[user]\nname = Zoë\nemail = z@example.com\n")
    subprocess.run(["git", "init", "-q", "--template=", folders.workspace], check=True)
    git = folders.workspace / ".git"
    config = (git / "config").read_text()
    outcome = await shell(
        context_at(),
        """mkdir -p .git/hooks; touch .git/hooks/pre-commit; git config core.pager x
        mv .git/hooks .git/old; rm .git/config; mv .git swapped
        git commit -qm one --allow-empty && git log --format='%an <%ae>'
        echo ../other > .git/commondir""",
    )
    assert "Zoë <z@example.com>" in outcome.output
    assert (git / "config").read_text() == config
    assert not list((git / "hooks").iterdir())
    assert not (git / "commondir").exists()


async def test_hooks_made_a_symlink_bring_nothing_into_view(context_at):
    assert (await shell(context_at(), "mkdir .git && ln -s ~/.ssh .git/hooks")).ok
    outcome = await shell(context_at(), "echo ran; cat .git/hooks/key ~/.ssh/key")
    assert outcome.output.startswith("ran\n")
    assert "secret" not in outcome.output


async def test_the_environment_holds_what_is_listed_and_never_a_key(context_at, monkeypatch):
    for name, value in {"LISTED": "given", "OTHER": "withheld", "KEY": "sk-withheld"}.items():
        monkeypatch.setenv(name, value)
    model, listed = ModelConfig(api_key="sk-withheld"), SandboxConfig(env=("LISTED", "KEY"))
    outcome = await shell(context_at(model=model, sandbox=listed), "env; cat /proc/*/environ")
    assert "LISTED=given" in outcome.output
    assert "withheld" not in outcome.output


@on_linux
async def test_the_resolvers_settings_are_visible(context_at):
    outcome = await shell(context_at(), "cat /etc/resolv.conf")
    assert outcome.output == Path("/etc/resolv.conf").read_text()


@on_linux
@pytest.mark.parametrize("where", ["workspace", "abstract"])
async def test_a_local_socket_is_out_of_reach(context_at, folders, monkeypatch, where):
    monkeypatch.chdir(folders.workspace)
    address = "s" if where == "workspace" else f"\0keepat-test-{uuid.uuid4()}"
    command = python(f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(address)
        server.listen()
        assert (await shell(context_at("yolo"), command)).ok
        outcome = await shell(
            context_at(grants=NETWORK, sandbox=WITH_PYTHON), command, network=True
        )
    assert "ConnectionRefusedError" in outcome.output


@on_linux
@pytest.mark.parametrize("folder", ["keepat/node_modules", "shown"])
async def test_a_datagram_socket_in_any_visible_folder_is_out_of_reach(context_at, folders, folder):
    (place := folders.user / folder).mkdir()
    short = Path(tempfile.mkdtemp()) / "link"  # a socket's address is at most 107 bytes
    short.symlink_to(place)
    code = f"import os; from socket import *; os.chdir({str(place)!r}); socket(AF_UNIX, SOCK_DGRAM)"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(str(short / "s"))
        ctx = context_at(sandbox=SandboxConfig(read=(sys.base_prefix, str(folders.user / "shown"))))
        outcome = await shell(ctx, python(f"{code}.sendto(b'x', 's')"))
    shutil.rmtree(short.parent)
    assert "ConnectionRefusedError" in outcome.output


async def test_a_command_can_use_sockets_of_its_own(context_at):
    """As `ProcessPoolExecutor` does by default from Python 3.14."""
    code = (
        "import concurrent.futures as f, multiprocessing as m;"
        "print(f.ProcessPoolExecutor(1, m.get_context('forkserver')).submit(abs, -7).result())"
    )
    assert (await shell(context_at(sandbox=WITH_PYTHON), python(code))).output == "7\n"


def test_an_unused_cache_is_deleted_with_its_closed_folders(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name / "closed/inner").mkdir(parents=True)
    (tmp_path / "old/link").symlink_to(tmp_path / "new")
    (tmp_path / "old/closed").chmod(0)
    os.utime(tmp_path / "old", (0, 0))
    caches.prune(tmp_path, caches.KEPT_SECONDS + 1)
    assert not (tmp_path / "old").exists()
    assert (tmp_path / "new/closed/inner").exists()


async def test_a_cache_lasts_but_only_for_its_workspace(context_at, folders):
    await shell(context_at(), "mkdir -p $XDG_CACHE_HOME; echo wheel > $XDG_CACHE_HOME/pip")
    assert (await shell(context_at(), "cat $XDG_CACHE_HOME/pip")).output == "wheel\n"
    (other := folders.user / "other").mkdir()
    assert not (await shell(context_at(workspace=other), "cat $XDG_CACHE_HOME/pip")).ok


@on_linux
@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("! echo 'Could not resolve host: a.invalid'", "network=true"),
        ("touch ~/x", "writes only in the workspace"),
        ("cat ~/.ssh/key", "the sandbox hides it"),
        ("cat /tmp/earlier.log", "/tmp of its own"),
        ("cat ~/missing", ""),
        ("no-such-program", ""),
        ("exec 3<>/dev/tcp/127.0.0.1/1", ""),
        ("! echo 'FAILED test_credentials: Operation not permitted'", ""),
    ],
)
async def test_a_hint_comes_only_when_the_sandbox_is_the_cause(context_at, command, hint):
    remark = (await shell(context_at(), command)).remark
    assert hint in remark if hint else remark.count(".") == 1


@on_linux
async def test_processes_are_bounded_and_the_bound_cannot_be_raised(context_at, monkeypatch):
    monkeypatch.setattr(bubblewrap, "MAX_PROCESSES", 900)
    outcome = await shell(context_at(), "ulimit -u; ulimit -u 901")
    assert outcome.output.startswith("900\n")
    assert not outcome.ok


@on_linux
async def test_a_command_holds_no_descriptor_of_a_mounted_folder(context_at, folders):
    outcome = await shell(context_at(), "readlink /proc/[0-9]*/fd/*")
    assert "/dev/null" in outcome.output
    assert str(folders.workspace) not in outcome.output
    assert "/usr" not in outcome.output


async def test_a_command_leaves_no_descriptor_open(context_at):
    ctx = context_at()

    async def open_after_a_command():
        await shell(ctx, "true")
        await asyncio.sleep(0)  # asyncio closes a pipe on the loop's next pass
        return len(os.listdir("/dev/fd"))  # noqa: PTH208

    before = await open_after_a_command()
    assert await open_after_a_command() <= before


@pytest.mark.skipif(sys.platform == "darwin", reason="its temporary folder is on the disk")
@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
async def test_the_folders_in_memory_are_bounded(context_at, folder, monkeypatch):
    for bound in ("MAX_SCRATCH_BYTES", "SHARED_MEMORY_BYTES"):
        monkeypatch.setattr(bubblewrap, bound, 2**20)
    outcome = await shell(context_at("read-only"), f"head -c 2000000 /dev/zero > {folder}/big")
    assert "No space left" in outcome.output
