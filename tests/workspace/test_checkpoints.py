"""Checkpoints notice every change, and take a run's back without losing anyone else's."""

import contextlib
import os
import random
import shutil
import subprocess
import threading
import time
from unittest.mock import Mock

import pytest

from bot.authority import Trust
from bot.config import Home
from bot.workspace.checkpoint import contents, inotify, log, scan, walk
from bot.workspace.checkpoint.checkpoints import Checkpoints
from bot.workspace.checkpoint.records import Author, Selection
from bot.workspace.review import review

RUN, UNDO, REDO = (Selection(run=number) for number in (1, 2, 3))


class Bench:
    def __init__(self, folder):
        self.root, self.home = folder / "work", Home(folder / "home", folder / "home")
        self.root.mkdir()
        self.checkpoints = Checkpoints(self.home, self.root)

    def put(self, name, text="x\n"):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    def sh(self, command):
        git = 'git() { command git -c user.name=a -c user.email=a@b "$@"; }'
        return subprocess.check_output(
            ["bash", "-ec", f"{git}; {command}"], cwd=self.root, text=True
        )

    @contextlib.asynccontextmanager
    async def run(self, number=1, job=0):
        assert not (await self.checkpoints.save()).problem
        step = self.checkpoints.begin(Author(number, job, Trust.SANDBOXED))
        yield
        self.report = await self.checkpoints.end(step)

    async def undo(self, selection=RUN, by=2):
        return (await self.checkpoints.undo(selection, Author(by)))[0]

    async def review(self):
        return (await self.checkpoints.query(lambda tracker: review(tracker, RUN))).own

    def state(self):
        def content(path):
            return path.readlink() if path.is_symlink() else not path.is_file() or path.read_bytes()

        return {path: (path.lstat().st_mode, content(path)) for path in self.root.rglob("*")}

    def own_bytes(self):
        files = (path.stat() for path in self.home.data.rglob("*") if path.is_file())
        return sum(each.st_size for each in files if each.st_nlink == 1)


@pytest.fixture(params=["with inotify", "without"])
async def bench(tmp_path, request, monkeypatch):
    if request.param == "without":
        monkeypatch.setattr(inotify, "_LOCAL", ())
    made = Bench(tmp_path)
    yield made
    await made.checkpoints.aclose()


def kinds(changes):
    return {change.path: change.kind for change in changes if change.is_file}


async def test_changes_are_listed_shown_undone_and_redone(bench):
    bench.put("a.txt", "one\n").chmod(0o600)
    bench.put("tests/é *\n.sh").chmod(0o755)
    bench.put(os.fsdecode(b"caf\xe9"))
    (bench.root / "empty").mkdir(0o750)
    before = bench.state()
    async with bench.run():
        bench.sh(
            "echo two > a.txt; mkdir -p new/deep; : > new/deep/b; rm -r tests empty; chmod 400 c*"
        )
    after = bench.state()
    found = await bench.review()
    assert kinds(each.change for each in found) == {
        "a.txt": "changed",
        "new/deep/b": "added",
        "tests/é *\n.sh": "deleted",
        os.fsdecode(b"caf\xe9"): "changed",
    }
    assert "-one\n+two\n" in found[0].text
    assert bench.report.deleted == ("tests/é *\n.sh",)
    plan = await bench.undo()
    assert (bench.state(), plan.others, plan.conflicts) == (before, False, [])
    await bench.undo(UNDO, by=3)
    assert bench.state() == after


async def test_a_long_diff_is_cut(bench):
    async with bench.run():
        bench.put("a", "line\n" * 100_000)
    changes = [each.change for each in await bench.review()]
    assert len(await bench.checkpoints.diff(changes, 100)) == 100


async def test_a_moved_file_is_not_reported_as_deleted(bench):
    bench.put("a", "text")
    async with bench.run():
        bench.sh("mv a b")
    assert (bench.report.changed, bench.report.deleted) == (True, ())


async def test_what_others_changed_stays_and_a_conflict_is_named(bench):
    for name in ("theirs", "both", "ours"):
        bench.put(name, "old")
    async with bench.run():
        bench.sh("echo run | tee both ours; mkdir made; touch made/file")
    bench.sh("echo person | tee both theirs made/note")
    plan = await bench.undo()
    assert bench.sh("cat ours both theirs made/*") == "oldperson\nperson\nperson\n"
    assert (sorted(plan.conflicts), plan.others) == (["both", "made/"], True)


async def test_an_edit_between_a_jobs_runs_is_where_the_undo_stops(bench):
    path = bench.put("a", "first")
    async with bench.run(1, job=7):
        bench.put("a", "run 1")
    bench.put("a", "person")
    async with bench.run(5, job=7):
        bench.put("a", "run 5")
    plan = await bench.undo(Selection(job=7), by=6)
    assert (path.read_text(), plan.conflicts) == ("person", ["a"])


async def test_a_second_write_in_the_same_instant_is_noticed(bench):
    for number in range(1, 30):
        path = bench.put("a", "old")
        async with bench.run(number):
            bench.put("a", "new")
        await bench.undo(Selection(run=number), by=100 + number)
        assert path.read_text() == "old"


@pytest.mark.git
@pytest.mark.parametrize(
    "deed",
    [
        "rm -rf .git; git init -q",
        "rm -rf .git ./*",
        "git checkout -qb work; echo 3 > a; git commit -qam three",
        "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now",
        "git stash -qu; git tag v1; git branch -qD side",
    ],
)
async def test_gits_own_state_comes_back(bench, deed):
    bench.sh("git init -q; seq 9000 > a; git add a; git commit -qm one; git branch side")
    bench.sh("seq 9001 > a; git commit -qam two; echo staged > b; git add b; echo loose > c")
    look = "git status -sb; git log --all --format='%H %D'; git stash list; cat a b c"
    before = bench.sh(look)
    async with bench.run():
        bench.sh(deed)
    bench.sh("git status || true")
    plan = await bench.undo()
    assert (bench.sh(look), plan.conflicts, plan.unsaved) == (before, [], [])
    bench.sh("git fsck")


@pytest.mark.git
async def test_a_repository_in_which_a_person_has_since_committed_is_left_whole(bench):
    bench.sh("git init -q; echo 1 > a; git add a; git commit -qm one")
    async with bench.run():
        bench.sh("git checkout -qb work; echo 2 > a; git commit -qam two")
    bench.sh("echo 3 > b; git add b; git commit -qm mine")
    assert (await bench.undo()).conflicts == [".git/"]
    assert bench.sh("git log --format=%s; git fsck; cat b") == "mine\ntwo\none\n3\n"


@pytest.mark.git
@pytest.mark.parametrize("packs", ["true", "git gc -q"])
async def test_a_clean_repository_is_not_copied(bench, packs):
    bench.sh("for n in $(seq 20); do head -c 500000 /dev/urandom > $n; done")
    bench.sh(f"git init -q; git add .; git commit -qm one; {packs}")
    before = bench.state()
    await bench.checkpoints.save()
    assert bench.own_bytes() < 500_000
    async with bench.run():
        bench.sh("rm -rf .git ./*")
    await bench.undo()
    assert bench.state() == before


@pytest.mark.git
async def test_the_users_git_config_is_never_obeyed(bench, monkeypatch):
    monkeypatch.setenv("HOME", str(bench.root))
    bench.sh("git init -q; seq 9000 > a; git add a")
    trap = f"touch {bench.root.parent}/ran; cat"
    for name in (".git/config", ".gitconfig"):
        bench.put(name, f'[filter "f"]\nclean = "{trap}"\n[core]\nfsmonitor = "{trap}"\n')
    bench.put(".gitattributes", "* filter=f text=auto")
    path = bench.put("b", "one\r\n")
    async with bench.run():
        bench.sh("rm a b")
    await bench.undo()
    assert path.read_bytes() == b"one\r\n"
    assert not (bench.root.parent / "ran").exists()


async def test_it_needs_no_git_and_runs_none_from_the_workspace(bench, monkeypatch):
    bench.put("git", f"#!/bin/sh\n: > {bench.root}/ran").chmod(0o755)
    bench.put(".git/index")
    monkeypatch.setenv("PATH", f".:{bench.root}")
    before = bench.state()
    async with bench.run():
        shutil.rmtree(bench.root / ".git")
    await bench.undo()
    assert bench.state() == before


async def test_ignored_files_are_covered_and_derived_folders_are_named(bench):
    bench.put(".gitignore", "*\n")
    secret = bench.put(".env")
    bench.put("node_modules/a/index.js")
    async with bench.run():
        bench.sh("rm .env node_modules/a/index.js")
    assert (await bench.undo()).derived == ["node_modules/"]
    assert secret.exists()


async def test_a_huge_file_comes_back_unless_it_was_overwritten_in_place(bench, monkeypatch):
    monkeypatch.setattr(contents, "MAX_COPIED_BYTES", 10)
    goes, overwritten = bench.put("goes", "g" * 20), bench.put("overwritten", "o" * 20)
    async with bench.run():
        bench.sh("rm goes; echo new > overwritten")
    assert (await bench.undo()).unsaved == ["overwritten"]
    assert (goes.read_text(), overwritten.read_text()) == ("g" * 20, "new\n")


async def test_files_folders_links_and_pipes_that_trade_places(bench):
    secret = bench.put("../private/key", "secret")
    bench.sh("mkdir folder; touch folder/key file pipe; ln -s file link")
    before = bench.state()
    async with bench.run():
        bench.sh("rm -r folder file pipe link; ln -s ../private folder")
        bench.sh("mkdir file; touch file/inner link; mkfifo pipe")
    assert not any("secret" in each.text for each in await bench.review())
    await bench.undo()
    assert (bench.state(), secret.read_text()) == (before, "secret")


async def test_keepats_home_inside_the_workspace_is_left_out(bench):
    own = bench.put("my [home]/keepat.db").parent
    bench.checkpoints = Checkpoints(Home(own, own), bench.root)
    async with bench.run():
        bench.put("my [home]/keepat.db", "later")
    assert not bench.report.changed


async def test_a_file_that_is_being_rewritten_does_not_stop_a_checkpoint(bench):
    kept, stop = bench.put("kept"), threading.Event()

    def rewrite():
        while not stop.is_set():
            (bench.root / "busy").write_bytes(os.urandom(2_000_000))
            (bench.root / "busy").unlink(missing_ok=True)  # an undo may have removed it

    (thread := threading.Thread(target=rewrite)).start()
    try:
        for number in range(1, 20):
            async with bench.run(number):
                kept.unlink()
            await bench.undo(Selection(run=number), by=100 + number)
            assert kept.exists()
    finally:
        stop.set()
        thread.join()


async def test_a_step_that_a_crash_cut_off_is_still_its_runs(bench):
    path = bench.put("a")
    await bench.checkpoints.save()
    step = bench.checkpoints.begin(Author(1))
    path.unlink()
    bench.checkpoints._touching[step].cancel()
    await bench.checkpoints.aclose()
    bench.checkpoints = Checkpoints(bench.home, bench.root)
    assert (await bench.checkpoints.report(1)).deleted == ("a",)
    await bench.undo()
    assert path.exists()


async def test_what_cannot_be_saved_is_a_problem(bench, monkeypatch):
    bench.put("a", "x" * 2_000_000)
    monkeypatch.setattr(scan, "MAX_NEW_BYTES", 1000)
    assert "to save" in (await bench.checkpoints.save()).problem
    assert not (await bench.checkpoints.save(["other"])).problem
    monkeypatch.setattr(walk, "MAX_FILES", 1)
    bench.put("b")
    assert "more than" in (await bench.checkpoints.save()).problem


async def test_history_is_bounded_in_size_and_age(bench, monkeypatch):
    monkeypatch.setattr(log, "MAX_HISTORY_BYTES", 5_000_000)
    for number in range(1, 11):
        async with bench.run(number):
            bench.sh("head -c 2000000 /dev/urandom > a")
    await bench.checkpoints.prune(time.time())
    assert bench.own_bytes() < 9_000_000
    assert (await bench.checkpoints.plan_undo(RUN)).expired
    assert (await bench.checkpoints.plan_undo(Selection(run=10, since=9))).restore
    await bench.checkpoints.prune(time.time() + log.KEPT_SECONDS + 1)
    assert not (await bench.checkpoints.plan_undo(Selection(run=10, since=9))).restore


@pytest.mark.parametrize("seed", range(5))
async def test_any_sequence_of_runs_can_be_taken_back_one_by_one(bench, seed):
    dice, states = random.Random(seed), []
    deeds = (
        "mkdir -p {0}",
        "echo $RANDOM >> {0}",
        "rm -rf {0}",
        "mv {0} {1}",
        "cp -r {0} {1}",
        "chmod g+w {0}",
        "ln -s x {0}",
        "mv {0} ../out; touch ../out/z; mv ../out {1}",
    )

    def path():
        return "/".join(dice.choices("abc", k=dice.randint(1, 3)))

    for number in range(1, 30):
        states.append(bench.state())
        async with bench.run(number):
            bench.sh(
                "; ".join(
                    f"({dice.choice(deeds).format(path(), path())}) 2>/dev/null || true"
                    for _ in range(6)
                )
            )
    for number in reversed(range(1, 30)):
        await bench.undo(Selection(run=number), by=100 + number)
        assert bench.state() == states.pop()


@pytest.mark.git
@pytest.mark.parametrize("deed", ["sed -i s/1/one/g", "truncate -s +1"])
async def test_a_damaged_git_object_comes_back_or_is_named(bench, deed):
    bench.sh("seq 900000 > a; git init -q; git add a; git commit -qm one; git gc -q")
    async with bench.run():
        bench.sh(f"chmod u+w .git/objects/pack/*.pack; {deed} .git/objects/pack/*.pack")
    unsaved = (await bench.undo()).unsaved
    assert len(unsaved) == deed.startswith("truncate")
    assert unsaved or not bench.sh("git fsck")


async def test_a_change_goes_to_the_command_that_names_it_or_else_may_be_a_persons(bench):
    for name in ("notes/a", "thesis"):
        bench.put(name)
    await bench.checkpoints.save()
    commands = "sleep 2; rm -rf notes", "sleep 3; echo new > report"
    steps = [bench.checkpoints.begin(Author(n), None, each) for n, each in enumerate(commands, 1)]
    bench.sh("rm -r notes; echo new > report; echo mine > thesis")
    assert [(await bench.checkpoints.end(step)).deleted for step in steps] == [("notes/a",), ()]
    plan = await bench.undo(Selection(run=2, with_unsure=False), by=3)
    assert ([change.path for change in plan.restore], plan.unsure) == (["report"], ["thesis"])


async def test_a_folder_that_is_only_named_like_a_virtualenv_is_covered(bench):
    path = bench.put("docs/venv/howto.md")
    bench.put("venv/pyvenv.cfg")
    async with bench.run():
        bench.sh("rm -r docs venv")
    assert bench.report.deleted == ("docs/venv/howto.md", "venv/")
    await bench.undo()
    assert path.exists()


async def test_a_first_checkpoint_that_fails_between_two_pieces_is_made_again(bench, monkeypatch):
    monkeypatch.setattr(contents, "PIECE_BYTES", 100)
    for number in range(20):
        bench.put(f"{number}.txt", f"File {number}\n" * 9)
    before = bench.state()
    with monkeypatch.context() as patch:
        patch.setattr(log.Log, "put", Mock(side_effect=OSError(28, "No space left")))
        assert "No space" in (await bench.checkpoints.save()).problem
    assert await bench.checkpoints.query(
        lambda tracker: tracker.log.db.execute("SELECT count(*) FROM contents").fetchone()[0],
        fresh=False,
    )
    async with bench.run():
        bench.sh("rm *")
    await bench.undo()
    assert bench.state() == before


async def test_what_a_trusted_command_just_wrote_in_a_derived_folder_is_not_the_next_steps(bench):
    await bench.checkpoints.save()
    step = bench.checkpoints.begin(Author(7))
    bench.put("__pycache__/helper.pyc")
    await bench.checkpoints.end(step)
    async with bench.run():
        bench.put("notes.md")
    assert await bench.checkpoints.unseen_folders(Trust.FULL) == []
    async with bench.run(2):
        bench.put("__pycache__/helper.pyc", "planted")
    assert await bench.checkpoints.unseen_folders(Trust.FULL) == ["__pycache__"]
