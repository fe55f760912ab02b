"""Snapshots notice every change, and undo it without losing anything."""

import asyncio
import os
import shutil
import subprocess

import pytest

from bot.config import Home
from bot.errors import Refusal
from bot.workspace.checkpoint import repo
from bot.workspace.checkpoint.snapshots import Snapshots

pytestmark = pytest.mark.git


@pytest.fixture
def snapshots(folders):
    return Snapshots(Home(folders.own, folders.own), folders.workspace)


@pytest.fixture
def put(folders):
    def writing(name, text="x\n"):
        path = folders.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return writing


def kinds(changes):
    return {change.path: change.kind for change in changes}


def contents(folder):
    return {
        path: path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes()
        for path in folder.rglob("*")
    }


async def test_changes_are_listed_shown_undone_and_redone(snapshots, folders, put):
    edited, deleted = put("a.txt", "one\n"), put("tests/é *\n.sh")
    edited.chmod(0o600)
    deleted.chmod(0o755)
    before = contents(folders.workspace)
    await snapshots.take("goal 1")
    put("a.txt", "two\n")
    put("new/deep/b")
    shutil.rmtree(deleted.parent)
    after = contents(folders.workspace)
    await snapshots.take("goal 1")
    expected = {"a.txt": "changed", "new/deep/b": "added", "tests/é *\n.sh": "deleted"}
    assert kinds(await snapshots.changes("goal 1")) == expected
    assert "-one\n+two\n" in await snapshots.diff("goal 1", 10_000)
    assert kinds(await snapshots.restore("goal 1", "undo")) == expected
    assert contents(folders.workspace) == before
    assert edited.stat().st_mode & 0o777 == 0o600
    assert os.access(deleted, os.X_OK)
    await snapshots.restore("undo", "undo")
    assert contents(folders.workspace) == after


async def test_a_long_diff_is_cut(snapshots, put):
    await snapshots.take("s")
    put("a", "line\n" * 500_000)
    assert len(await snapshots.diff("s", 100)) == 100


async def test_the_users_repository_is_neither_touched_nor_obeyed(snapshots, folders, put):
    subprocess.run(["git", "init", "-q", folders.workspace], check=True)
    trap = f"touch {folders.user}/ran; cat"
    config = f'[filter "f"]\nclean = "{trap}"\n[core]\nfsmonitor = "{trap}"\n'
    put(".git/config", config)
    put("../.gitconfig", config)
    put(".gitattributes", "* filter=f text=auto -diff")
    path = put("a", "one\r\n")
    repository = contents(folders.workspace / ".git")
    await snapshots.take("s")
    put("a", "two\r\n")
    assert "+two" in await snapshots.diff("s", 1000)
    await snapshots.restore("s", "undo")
    assert path.read_bytes() == b"one\r\n"
    assert contents(folders.workspace / ".git") == repository
    assert not (folders.user / "ran").exists()


async def test_files_of_nested_repositories_are_tracked(snapshots, folders, put):
    for name in ("clone", "clone/inner", "empty"):
        subprocess.run(["git", "init", "-q", folders.workspace / name], check=True)
    path = put("clone/inner/test.py")
    await snapshots.take("s")
    path.unlink()
    assert kinds(await snapshots.changes("s")) == {"clone/inner/test.py": "deleted"}
    await snapshots.restore("s", "undo")
    assert path.exists()
    assert not await snapshots.changes("s")


async def test_gitignore_hides_nothing_and_endangers_nothing(snapshots, put):
    put(".gitignore", ".env\n")
    kept, test = put(".env"), put("test_a.py")
    await snapshots.take("s")
    put(".gitignore", "*.py\n")
    test.unlink()
    put("conftest.py")
    derived = put("node_modules/a/index.js")
    expected = {".gitignore": "changed", "test_a.py": "deleted", "conftest.py": "added"}
    assert kinds(await snapshots.restore("s", "undo")) == expected
    assert kept.exists()
    assert derived.exists()


async def test_a_huge_file_is_noticed_and_never_overwritten(snapshots, folders, put, monkeypatch):
    monkeypatch.setattr(repo, "MAX_FILE_BYTES", 10)
    huge = "x" * 20
    for name, text in {
        "same": huge,
        "shrinks": huge,
        "goes": huge,
        "grows": "x",
        "d/a": "x",
    }.items():
        put(name, text)
    await snapshots.take("s")
    (folders.workspace / "goes").unlink()
    shutil.rmtree(folders.workspace / "d")
    for name, text in {"shrinks": "x", "grows": huge, "d": huge}.items():
        put(name, text)
    after = contents(folders.workspace)
    assert set(kinds(await snapshots.changes("s"))) == {"shrinks", "goes", "grows", "d", "d/a"}
    assert "not saved" in await snapshots.diff("s", 10_000)
    assert not await snapshots.restore("s", "undo")
    assert contents(folders.workspace) == after


async def test_files_folders_links_and_pipes_that_trade_places(snapshots, folders, put):
    workspace = folders.workspace
    for name in ("folder/key", "file", "pipe"):
        put(name)
    (workspace / "link").symlink_to("file")
    before = contents(folders.user / ".ssh"), contents(workspace)
    await snapshots.take("s")
    shutil.rmtree(workspace / "folder")
    (workspace / "folder").symlink_to(folders.user / ".ssh")
    for name in ("file", "pipe", "link"):
        (workspace / name).unlink()
    put("file/inner")
    put("link")
    os.mkfifo(workspace / "pipe")
    assert "secret" not in await snapshots.diff("s", 10_000)
    await snapshots.restore("s", "undo")
    assert (contents(folders.user / ".ssh"), contents(workspace)) == before


async def test_keepats_home_inside_the_workspace_is_left_out(folders, put):
    own = put("my [home]/keepat.db").parent
    snapshots = Snapshots(Home(own, own), folders.workspace)
    await snapshots.take("s")
    put("my [home]/keepat.db", "later")
    assert not await snapshots.changes("s")


async def test_concurrent_use_cancellation_and_a_stale_lock(snapshots, folders, put):
    put("a")
    others = [Snapshots(Home(folders.own, folders.own), folders.workspace) for _ in range(3)]
    calls = [asyncio.create_task(each.take(str(n))) for n, each in enumerate(others)]
    await asyncio.sleep(0)
    calls[0].cancel()
    await asyncio.gather(*calls[1:])
    (next(folders.own.glob("snapshots/*")) / "index.lock").touch()
    put("b")
    assert kinds(await snapshots.changes("2")) == {"b": "added"}


async def test_a_dropped_snapshot_is_gone_and_the_others_stay(snapshots, put):
    path = put("a", "first")
    await snapshots.take("one")
    put("a", "second")
    await snapshots.take("two")
    await snapshots.drop("two")
    await snapshots.drop("never taken")
    with pytest.raises(Refusal, match="no snapshot"):
        await snapshots.changes("two")
    await snapshots.restore("one", "undo")
    assert path.read_text() == "first"


async def test_without_git_it_says_so_and_runs_none_from_the_workspace(folders, put, monkeypatch):
    put("git", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", f".:{folders.workspace}")
    snapshots = Snapshots(Home(folders.own, folders.own), folders.workspace)
    with pytest.raises(Refusal, match="git is not installed"):
        await snapshots.take("s")
