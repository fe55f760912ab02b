"""Transactions, constraints and backups."""

import contextlib
import os
import sqlite3
import threading

import pytest

from bot.errors import Refusal
from bot.store import Priority
from bot.store.database import backup, inspect
from tests.store.conftest import store_at


@pytest.fixture
def store(old_world):
    with contextlib.closing(store_at(old_world.home.store)) as opened:
        yield opened


def test_an_error_undoes_only_its_own_part_of_a_transaction(store):
    with store.transaction():
        store.set_setting("kept", "yes")
        with contextlib.suppress(ZeroDivisionError), store.transaction():
            store.set_setting("undone", "yes")
            raise ZeroDivisionError

    assert (store.get_setting("kept"), store.get_setting("undone")) == ("yes", "")


IMPOSSIBLE = {
    "two runs at work on a thread": "UPDATE runs SET state = 'running', waits_for = '', thread = 1"
    " WHERE ended IS NULL",
    "a slot fired twice": "UPDATE runs SET slot = '1@0'",
    "two goals on a thread": "UPDATE jobs SET kind = 'goal', thread = 1",
    "two live jobs of one name": "UPDATE jobs SET name = 'same'",
    "a run that waits for nothing": "UPDATE runs SET waits_for = '' WHERE state = 'waiting'",
    "a finished run with no end": "UPDATE runs SET ended = NULL WHERE state = 'done'",
    "a finished run that is due": "UPDATE runs SET due = 1 WHERE state = 'done'",
    "an ended job with no end": "UPDATE jobs SET state = 'ended'",
    "an unknown authority": "UPDATE jobs SET authority = 'absolute'",
    "settings that are not JSON": "UPDATE jobs SET settings = '{'",
    "a run of no job": "UPDATE runs SET job = 999",
    "a letter to no chat": "UPDATE outbox SET chat = 999",
    "two chats at one address": "INSERT INTO chats SELECT * FROM chats",
    "a message taken in twice": "INSERT INTO inbox SELECT * FROM inbox",
}


@pytest.mark.parametrize("state", IMPOSSIBLE)
def test_an_impossible_state_is_rejected(store, state):
    with pytest.raises(sqlite3.IntegrityError), store.transaction():
        store.execute(IMPOSSIBLE[state])


def test_a_backup_taken_during_writes_holds_whole_transactions(store, tmp_path):
    copies = [tmp_path / f"{number}.db" for number in range(10)]
    copying = threading.Thread(target=lambda: [backup(store.path, copy) for copy in copies])

    def write(number):
        with store.transaction():
            store.set_setting("first", str(number))
            store.set_setting("padding", str(number) * 20_000)
            store.set_setting("last", str(number))

    write(written := 0)
    copying.start()
    while copying.is_alive():
        write(written := written + 1)

    for copy in copies:
        assert inspect(copy) == ""
        with contextlib.closing(store_at(copy)) as restored:
            assert restored.get_setting("first") == restored.get_setting("last") != ""
            assert restored.jobs.live_count(1) == store.jobs.live_count(1) > 10


def test_a_backup_leaves_out_a_transaction_that_is_under_way(store, tmp_path):
    store.set_setting("done", "yes")
    with store.transaction():
        store.set_setting("under way", "yes")
        backup(store.path, copy := tmp_path / "copy.db")

    with contextlib.closing(store_at(copy)) as restored:
        assert (restored.get_setting("done"), restored.get_setting("under way")) == ("yes", "")


def test_a_large_backup_reaches_the_disk_in_pieces(store, tmp_path, monkeypatch):
    with store.transaction():
        for number in range(20_000):
            store.set_setting(str(number), "x" * 1000)
    sizes = []
    monkeypatch.setattr(os, "fsync", lambda file: sizes.append(os.fstat(file).st_size))
    backup(store.path, tmp_path / "copy.db")
    assert len(sizes) >= 4
    assert sizes == sorted(set(sizes))


def test_a_query_is_compiled_once_whatever_its_values(store):
    compiled = []
    store._connection.set_authorizer(lambda *action: compiled.append(action) or sqlite3.SQLITE_OK)
    store.runs.startable(Priority.PERSON, 5)
    assert compiled
    compiled.clear()
    store.runs.startable(Priority.BACKGROUND, 6)
    assert not compiled


def test_a_backup_never_overwrites_a_file(store, tmp_path):
    (target := tmp_path / "precious").write_text("mine")

    with pytest.raises(Refusal, match="precious"):
        backup(store.path, target)

    assert target.read_text() == "mine"
