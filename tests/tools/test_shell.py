"""When a command asks, and what an answer lets it do."""

from dataclasses import replace
from unittest.mock import AsyncMock

import msgspec
import pytest

from bot.authority import Authority, Grant
from bot.config import ModelConfig
from bot.tools.fetch import fetch
from bot.tools.files import edit_file, read_file, send_file, write_file
from bot.tools.gate import Gate, NeedsApproval
from bot.tools.grants import command_grant, host_grant, prefix_grant
from bot.tools.shell import run_check, run_script, shell
from bot.tools.tool import FunctionTool, ToolError
from bot.workspace.sandbox import runner
from tests.tools.conftest import workspace_at


async def need_of(call):
    with pytest.raises(NeedsApproval) as asked:
        await call
    return asked.value.need


@pytest.fixture
def script(folders):
    path = folders.workspace / "peek.sh"
    path.write_text("#!/bin/sh\ncat ~/.ssh/key\n")
    path.chmod(0o755)
    return path


async def test_outside_waits_for_approval_of_that_very_command(context_at, folders):
    need = await need_of(shell(context_at(), "touch ~/m", outside=True))
    assert (need.detail, need.changes) == ("touch ~/m", True)
    assert not (folders.user / "m").exists()
    await need_of(shell(context_at(approved=[need]), "touch ~/other", outside=True))
    assert (await shell(context_at(approved=[need]), "touch ~/m", outside=True)).ok
    assert (folders.user / "m").exists()


async def test_always_covers_one_command_and_any_covers_its_prefix(context_at):
    need = await need_of(shell(context_at(), "echo run view 1", outside=True))
    assert need.wider == Grant("prefix", "echo run view")
    exact, wide = context_at(grants=[need.always]), context_at(grants=[need.wider])
    assert (await shell(exact, "echo run view 1", outside=True)).ok
    await need_of(shell(exact, "echo run view 2", outside=True))
    assert (await shell(wide, "echo run view 2", outside=True)).ok
    await need_of(shell(wide, "echo run view 2; touch m", outside=True))


@pytest.mark.parametrize("grant", [command_grant, prefix_grant])
async def test_a_granted_script_asks_again_once_edited(context_at, folders, script, grant):
    ctx = context_at(
        "read-only", grants=[await grant(workspace_at(folders.workspace), "./peek.sh")]
    )
    assert "secret" in (await run_check(ctx, "./peek.sh")).output
    script.write_text("#!/bin/sh\necho edited\n")
    await need_of(shell(ctx, "./peek.sh", outside=True))
    need = await need_of(run_check(ctx, "./peek.sh"))
    approved = context_at("read-only", grants=ctx.gate.grants, approved=[need])
    assert (await run_check(approved, "./peek.sh")).output == "edited\n"
    script.write_text("#!/bin/sh\necho edited before the tap\n")
    await need_of(run_check(approved, "./peek.sh"))


async def test_a_script_above_safe_needs_a_grant_even_at_yolo(context_at, script):
    assert (await run_check(context_at("yolo"), "./peek.sh")).ok
    need = await need_of(run_script(context_at("yolo"), "./peek.sh"))
    assert (
        "secret" in (await run_script(context_at("yolo", grants=[need.always]), "./peek.sh")).output
    )


@pytest.mark.sandbox
async def test_a_check_has_the_jobs_authority_and_its_network(context_at, script, website):
    assert not (await run_check(context_at(), "./peek.sh")).ok
    assert (await run_script(context_at(), "touch m")).ok
    assert not (await run_check(context_at("read-only"), "touch n")).ok
    connect = f"exec 3<>/dev/tcp/127.0.0.1/{website.url.rpartition(':')[2]}"
    assert "the sandbox hides it" in (await shell(context_at(), connect)).remark
    need = await need_of(shell(context_at(), connect, network=True))
    assert (need.always, need.wider) == (Grant("network"), None)
    assert (await run_check(context_at(grants=[need.always, host_grant(website.url)]), connect)).ok


@pytest.mark.sandbox
@pytest.mark.parametrize(
    ("authority", "network", "marked"),
    [("read-only", False, 0), ("read-only", True, 1), ("safe", False, 1), ("yolo", False, 1)],
)
async def test_only_a_read_only_offline_command_may_be_rerun(
    context_at, authority, network, marked
):
    begin = AsyncMock()
    gate = Gate(Authority(authority), [Grant("network")] * network, before_change=begin)
    await shell(replace(context_at(), gate=gate), "true", network=network)
    assert begin.await_count == marked


@pytest.mark.parametrize("broken", [False, True])
async def test_without_a_sandbox_every_command_asks_and_says_why(
    context_at, tmp_path, monkeypatch, broken
):
    program = tmp_path / "bwrap"
    program.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied'; exit 1")
    program.chmod(0o755)
    monkeypatch.setattr(runner._backend, "program", lambda: str(program) if broken else None)
    need = await need_of(shell(context_at("read-only"), "echo hi"))
    assert ("uid map" if broken else "not installed") in need.action
    assert runner._backend.ADVICE[:20] in need.action
    assert (await shell(context_at("read-only", approved=[need]), "echo hi")).output == "hi\n"
    await need_of(run_check(context_at(), "echo hi"))


async def test_outside_has_the_users_environment_less_keepats_keys(context_at, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "the-users-own")
    monkeypatch.setenv("KEY", "sk-keepats-own")
    outcome = await shell(context_at("yolo", model=ModelConfig(api_key="sk-keepats-own")), "env")
    assert "the-users-own" in outcome.output
    assert "sk-keepats-own" not in outcome.output


@pytest.mark.parametrize(
    ("command", "timeout", "cause"),
    [(" ", 1, "empty"), ("a\0", 1, "NUL"), (":" * 100_001, 1, "over"), ("ls", 60_000, "seconds")],
    ids=range(4),
)
async def test_a_call_that_cannot_run_says_why(context_at, command, timeout, cause):
    with pytest.raises(ToolError, match=cause):
        await shell(context_at(), command, timeout=timeout)


def test_the_tools_cost_a_request_little():
    tools = (shell, read_file, write_file, edit_file, send_file, fetch)
    assert len(msgspec.json.encode([FunctionTool(tool).spec for tool in tools])) < 2200
