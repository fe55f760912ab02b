"""The file tools, and the engine's own use of workspace files."""

import os
from dataclasses import replace

import pytest

from bot.authority import Authority
from bot.errors import Refusal
from bot.tools import files
from bot.tools.files import edit_file, read_file, send_file, write_file
from bot.tools.gate import Gate, NeedsApproval
from bot.workspace.files import read_inside, write_inside

CALLS = {
    "read": read_file,
    "send": send_file,
    "write": lambda ctx, path: write_file(ctx, path, "new"),
    "edit": lambda ctx, path: edit_file(ctx, path, "user", "new"),
}
each_tool = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


async def test_a_file_is_written_edited_read_and_sent(context_at):
    ctx = context_at()
    written = await write_file(ctx, "notes/a.md", "one\ntwo\nthree\n")
    assert (written.output, written.remark) == ("", "Wrote 3 lines to notes/a.md.")
    await edit_file(ctx, "notes/a.md", "two", "2")
    part = await read_file(ctx, "~/keepat/notes/a.md", offset=2, limit=1)
    assert (part.output, part.remark) == ("2\n", "The file goes on, in line 3.")
    file = (await send_file(ctx, "notes/a.md")).file
    assert (file.name, file.content) == ("a.md", b"one\n2\nthree\n")


async def test_an_edit_keeps_line_ends_mark_and_mode(context_at, folders):
    path = folders.workspace / "a"
    path.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    path.chmod(0o750)
    assert (await read_file(context_at(), "a")).output == "one\ntwo\n"
    await edit_file(context_at(), "a", "one\ntwo", "1\n2")
    assert path.read_bytes() == b"\xef\xbb\xbf1\r\n2\r\n"
    assert path.stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize(("old", "cause"), [("a", "2 places"), ("", "empty")])
async def test_an_unclear_edit_changes_nothing(context_at, folders, old, cause):
    (folders.workspace / "a").write_text("a a")
    with pytest.raises(Refusal, match=cause):
        await edit_file(context_at(), "a", old, "b")
    assert (folders.workspace / "a").read_text() == "a a"


async def test_an_edit_that_matches_nothing_fails(context_at, folders):
    (folders.workspace / "a").write_text("a a")
    outcome = await edit_file(context_at(), "a", "z", "b")
    assert (outcome.ok, outcome.output) == (False, "")
    assert "not in the file" in outcome.remark


async def test_read_only_asks_with_the_diff_and_again_if_the_file_moved_on(context_at, folders):
    path = folders.workspace / "a"
    path.write_text("old\n")
    with pytest.raises(NeedsApproval) as asked:
        await write_file(context_at("read-only"), "a", "new\n")
    need = asked.value.need
    assert need.detail.endswith("-old\n+new")
    path.write_text("other\n")
    with pytest.raises(NeedsApproval):
        await write_file(context_at("read-only", approved=[need]), "a", "new\n")
    await write_file(context_at("read-only", grants=[need.always]), "a", "new\n")
    assert path.read_text() == "new\n"


@each_tool
@pytest.mark.parametrize("path", ["~/.ssh/key", "../.ssh/key", "link/key"])
async def test_a_hidden_file_asks_once_and_the_card_shows_none_of_it(
    context_at, folders, call, path
):
    (folders.workspace / "link").symlink_to(folders.user / ".ssh")
    with pytest.raises(NeedsApproval) as asked:
        await call(context_at(), path)
    need = asked.value.need
    assert str(folders.user / ".ssh/key") in need.detail
    assert "secret" not in need.detail
    assert (folders.user / ".ssh/key").read_text() == "the user's secret\n"
    assert (await call(context_at(approved=[need]), path)).ok


@each_tool
async def test_keepats_home_is_refused_even_inside_the_workspace(context_at, folders, call):
    with pytest.raises(Refusal, match="own home"):
        await call(context_at(workspace=folders.user), ".local/share/keepat/keepat.db")


@pytest.mark.parametrize("path", [".git/hooks/pre-commit", ".git/config", ".git/commondir"])
async def test_what_git_would_run_asks(context_at, path):
    with pytest.raises(NeedsApproval):
        await write_file(context_at(), path, "x")


async def test_spill_is_readable_from_its_own_workspace_only(context_at, folders):
    ctx = context_at()
    ctx.workspace._output_folder.mkdir(parents=True)
    (path := ctx.workspace._output_folder / "long").write_text("rest")
    assert (await read_file(ctx, str(path))).output == "rest"
    with pytest.raises(NeedsApproval):
        await write_file(ctx, str(path), "forged")
    with pytest.raises(Refusal):
        await read_file(context_at(workspace=folders.own / "workspaces/a"), str(path))


async def test_a_folder_swapped_for_a_symlink_after_the_check_leads_nowhere(context_at, folders):
    async def swap(_):
        (folders.workspace / "sub").symlink_to(folders.user / ".ssh")

    ctx = replace(context_at(), gate=Gate(Authority.SAFE, before_change=swap))
    with pytest.raises(Refusal):
        await write_file(ctx, "sub/key", "overwritten")
    assert (folders.user / ".ssh/key").read_text() == "the user's secret\n"


@pytest.mark.parametrize(
    "path", ["pipe", ".", "loop", "binary", "missing", "a\0b", "x" * 5000], ids=range(7)
)
async def test_what_is_not_a_text_file_is_refused(context_at, folders, path):
    os.mkfifo(folders.workspace / "pipe")
    (folders.workspace / "loop").symlink_to("loop")
    (folders.workspace / "binary").write_bytes(b"\x89PNG\0")
    with pytest.raises(Refusal):
        await read_file(context_at(), path)


async def test_a_failed_write_leaves_nothing_behind(context_at, folders):
    (folders.workspace / "folder").mkdir()
    with pytest.raises(Refusal, match="directory"):
        await write_file(context_at(), "folder", "x")
    assert [path.name for path in folders.workspace.iterdir()] == ["folder"]


async def test_big_files_meet_their_limits(context_at, folders, monkeypatch):
    monkeypatch.setattr("bot.workspace.files.MAX_READ", 10)
    monkeypatch.setattr(files, "MAX_SEND_BYTES", 20)
    (folders.workspace / "big").write_text("x" * 25 + "\nnext")
    assert (await read_file(context_at(), "big")).output == "x" * 10
    assert (await read_file(context_at(), "big", offset=2)).output == "next"
    with pytest.raises(Refusal, match="limit"):
        await send_file(context_at(), "big")


def test_the_engine_reads_and_writes_only_inside(folders):
    workspace = folders.workspace
    write_inside(workspace, "a/mind.md", b"\xef\xbb\xbfone\r\ntwo")
    assert read_inside(workspace, "a/mind.md", 5) == "one\nt"
    (workspace / "link").symlink_to(folders.user / ".ssh/key")
    os.mkfifo(workspace / "pipe")
    for name in ("link", "pipe", "../.ssh/key", "missing", "a"):
        assert read_inside(workspace, name, 100) == ""
    for name in ("link", "../m", ".git/hooks/m"):
        with pytest.raises(Refusal):
            write_inside(workspace, name, b"x")
