"""docs/commands.md is made from the table, and every command line in the docs is a real one.

To write the page again: python -m tests.commands.test_manual
"""

import re
import shlex
from functools import partial
from pathlib import Path

import pytest

from adapters.cli.main import LOCAL_COMMANDS
from bot.async_calls import with_async_calls
from bot.authority import Origin
from bot.commands.grammar import from_argv, parse
from bot.commands.options import OPTIONS
from bot.commands.records import Caller
from bot.commands.table import COMMANDS, TABLE, execute
from bot.store.questions import Invocation
from tests.world import MONDAY

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/commands.md"
JOB = COMMANDS["job"]
INTRODUCTION = """\
# Commands

These work on Telegram, on Discord and in the terminal chat. In a shell, `/loop list` is
`keepat loop list`, and there are [a few more](terminal.md#the-shell). [jobs.md](jobs.md) explains
what the jobs do. This page is generated from the table of commands.

`JOB` is a job's name, its id or a unique start of its id. What ends in `…` is the rest of the
message, as you wrote it. A first word is a subcommand only if the line has that subcommand's form:
`/goal clear` clears the goal, and `/goal clear the build cache` starts one.
"""


def row(*cells):
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def page():
    lines = [INTRODUCTION]
    for command in TABLE:
        names = ", ".join(f"/{name}" for name in command.names)
        lines += [
            f"## {names}\n",
            f"{command.summary}.\n",
            "| Form | Does | Options |\n|---|---|---|",
        ]
        shares_job_forms = command is not JOB and {*JOB.forms} <= {*command.forms}
        seen = {}
        for form in command.forms:
            if shares_job_forms and form in JOB.forms:
                continue
            who = {2: " (approvers)", 3: " (owners)"}.get(form.rank, "")
            options = " ".join(f"`--{name}`" for name in form.options)
            if len(form.options) > 4 and (first := seen.setdefault(options, form)) is not form:
                options = f"as for `{f'/{command.name} {first.verb}'.strip()}`"
            if form.verb == "edit" and form in COMMANDS["task"].forms:
                options = "any that such a job can be made with, and `--yes`"
            lines.append(row(f"`{command.usage(form)}`", form.summary + who, options))
        if shares_job_forms:
            verbs = ", ".join(f"`{form.verb}`" for form in JOB.forms)
            lines.append(row(f"`/{command.name} VERB JOB`", f"as for [/job](#job): {verbs}", ""))
        lines.append("")
    lines += ["## Options\n", "| Option | Meaning |\n|---|---|"]
    lines += [row(f"`{f'--{name} {o.value}'.strip()}`", o.summary) for name, o in OPTIONS.items()]
    return "\n".join(lines) + "\n"


def documented_lines():
    """Those in code blocks, and those in running text that have no placeholder."""
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))):
        text = "" if path == PAGE else path.read_text()
        blocks = "\n".join(re.findall(r"(?ms)^```\w*\n(.*?)^```", text))
        spans = re.findall(r"`((?:/|keepat )[^`\n]+)`", re.sub(r"(?ms)^```.*?^```", "", text))
        whole = [span for span in spans if " " in span and not re.search(r"[A-Z]{3}|…", span)]
        for line in (*blocks.splitlines(), *whole):
            if re.match(r"/[a-z]+( |$)|keepat [a-z]", line):
                yield line


def test_the_page_is_current():
    assert PAGE.read_text() == page()


@pytest.mark.parametrize("line", sorted(set(documented_lines())))
def test_a_command_line_in_the_docs_is_read_as_a_command(line):
    argv = shlex.split(line, comments=True)[1:] if line.startswith("keepat") else []
    if not argv or argv[0] not in LOCAL_COMMANDS:
        invocation = from_argv(argv, "") if argv else Invocation(line)
        assert parse(invocation, COMMANDS, MONDAY, "UTC")[1]


async def test_each_recipe_is_accepted_as_it_stands(world, monkeypatch, tmp_path):
    """Nothing is fetched or run: each is only rehearsed."""
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "code/site").mkdir(parents=True)
    await world.start(mcpServers={name: {"command": "true"} for name in ("mail", "calendar")})
    await world.say("/status")
    blocks = re.findall(r"(?ms)^```text\n(.*?)^```", (ROOT / "docs/recipes.md").read_text())
    assert len(blocks) >= 6
    for block in blocks:
        await with_async_calls(partial(rehearse, world, block))


def rehearse(world, block, calls):
    with world.store.rehearsal():
        chat, main = world.store.chats.get(1), world.store.threads.of_chat(1)
        caller = Caller(world.bot.runtime, calls, chat, main, Origin(), execute)
        assert all(execute(caller, Invocation(line)).data for line in block.splitlines())
        assert not world.store.questions.waiting(None)


if __name__ == "__main__":
    PAGE.write_text(page())
