"""What a grant covers, and which files it watches."""

import asyncio
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.authority import Grant
from bot.errors import Refusal
from bot.tools import grants
from bot.tools.grants import covers, host_grant, prefix_grant, suggested_prefix
from bot.workspace.command_files import named_files
from tests.tools.conftest import workspace_at


@pytest.mark.parametrize("rest", ["", " 12 --log", " --jq '.a | $b; c'", '  "a b"'])
async def test_a_prefix_covers_any_arguments(tmp_path, rest):
    assert await covers(
        await prefix_grant(workspace_at(tmp_path), "gh  run view"),
        workspace_at(tmp_path),
        f"gh run view{rest}",
    )


@pytest.mark.parametrize(
    "rest",
    [
        "er",
        "; id",
        " && id",
        " | sh",
        " > f",
        " $(id)",
        " `id`",
        ' "$X"',
        "\nid",
        " *",
        " {a,b}",
        " ~",
        " <(id)",
        " &",
        " '",
        " \\'; id; \\'",
    ],
)
async def test_a_prefix_covers_no_operator_expansion_or_longer_word(tmp_path, rest):
    assert not await covers(
        await prefix_grant(workspace_at(tmp_path), "gh run view"),
        workspace_at(tmp_path),
        f"gh run view{rest}",
    )


@pytest.mark.parametrize(
    "prefix",
    ["bash", "/usr/bin/python3.11 -c", "env gh", "sudo ls", "'sh'", ". x", "A=1 gh", "a|b", ""],
)
async def test_a_shell_interpreter_or_operator_is_never_a_prefix(tmp_path, prefix):
    with pytest.raises(Refusal, match="Example"):
        await prefix_grant(workspace_at(tmp_path), prefix)
    assert await suggested_prefix(workspace_at(tmp_path), prefix) is None


@pytest.mark.parametrize(
    ("command", "offered"),
    [
        ("gh run view 12 --log", "gh run view"),
        ("kubectl get pods -n prod", "kubectl get pods"),
        ("./deploy.sh --now", "./deploy.sh"),
        ("git -C x status", None),
        ("uv run pytest", None),
    ],
)
async def test_the_offered_prefix_is_the_program_and_its_subcommands(tmp_path, command, offered):
    grant = await suggested_prefix(workspace_at(tmp_path), command)
    assert (grant and grant.subject) == offered


@pytest.mark.parametrize(
    ("command", "existing", "missing"),
    [
        ("./a.sh", ["a.sh"], []),
        ("true&&./a.sh|tee", ["a.sh"], []),
        ("cd sub && sh b.sh", ["sub/b.sh"], []),
        ("bash -c 'X=1 ./a.sh; ./new'", ["a.sh"], ["new"]),
        ("timeout 5 python3 -u new.py out.txt", [], ["new.py"]),
        ("tool --config=a.sh 'my file'", ["a.sh", "my file"], []),
        ('echo "$(cat a.sh)" `sub/b.sh`', ["a.sh", "sub/b.sh"], []),
        ("$PWD/a.sh # it's fine", ["a.sh"], []),
        ("sh < a.sh", ["a.sh"], []),
        ("python -m pytest sub > a.sh", [], []),
        ("/bin/ls ../outside nothing pipe", [], []),
    ],
)
def test_named_files(tmp_path, command, existing, missing):
    (tmp_path / "sub").mkdir()
    os.mkfifo(tmp_path / "pipe")
    for name in ("a.sh", "sub/b.sh", "my file"):
        (tmp_path / name).write_text(name)
    found = {name: bool(digest) for name, digest in named_files(tmp_path, command).items()}
    assert found == dict.fromkeys(existing, True) | dict.fromkeys(missing, False)


async def test_pointing_a_symlink_elsewhere_is_a_change(tmp_path):
    link = tmp_path / "run"
    link.symlink_to("/bin/true")
    grant = await prefix_grant(workspace_at(tmp_path), "./run")
    link.unlink()
    link.symlink_to("/bin/sh")
    assert not await covers(grant, workspace_at(tmp_path), "./run -c id")


async def test_a_program_planted_on_path_is_a_change(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin")
    grant = await prefix_grant(workspace_at(tmp_path), "gh run view")
    (tmp_path / "gh").touch()
    assert not await covers(grant, workspace_at(tmp_path), "gh run view 1")


def test_any_line_can_be_read(tmp_path):
    @settings(max_examples=150, deadline=None, database=None)
    @given(
        st.lists(st.sampled_from([*"'\"\\ \n;|&<>()`$#=./~\0é", "cd ", "sh ", "a"])).map("".join)
    )
    def check(line):
        assert not any(name.startswith(("/", "../")) for name in named_files(tmp_path, line))
        grant = asyncio.run(suggested_prefix(workspace_at(tmp_path), line))
        assert grant is None or asyncio.run(covers(grant, workspace_at(tmp_path), line))

    check()


async def test_a_host_grant_names_host_and_port():
    assert host_grant("HTTP://NAS.example/x") == Grant("host", "nas.example:80")
    assert host_grant("https://me:pw@[::1]:8443") == Grant("host", "[::1]:8443")
    with pytest.raises(Refusal):
        host_grant("http://a:port")


@pytest.mark.parametrize(
    ("prefix", "rest", "is_covered"),
    [
        ("git fetch", "origin main --prune", True),
        ("git fetch", "--upload-pack='touch x' .", False),
        ("git fetch", "--upl='touch x' .", False),
        ("git fetch", "'ext::sh -c touch% x'", False),
        ("git log", "--oneline -n 5", True),
        ("git log", "--output=/tmp/x", False),
        ("git clone", "-u 'touch x' a b", False),
        ("git", "-c core.pager=x log", False),
        ("gh run view", "12 --json status --log", True),
        ("curl", "-fsS https://example.com", True),
        ("curl", "-so x https://example.com", False),
        ("tar", "tf a.tar --checkpoint-action=exec=x", False),
        ("sort", "-o x y", False),
        ("rsync", "-e x a b", False),
        ("rg", "--pre x y", False),
    ],
)
async def test_a_prefix_covers_no_option_that_runs_a_program_or_writes_a_file(
    tmp_path, prefix, rest, is_covered
):
    workspace = workspace_at(tmp_path)
    assert await grants.covers(Grant("prefix", prefix), workspace, f"{prefix} {rest}") == is_covered
