import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.commands.grammar import from_argv, is_command, parse
from bot.commands.options import OPTIONS
from bot.commands.table import COMMANDS, TABLE
from bot.errors import Refusal
from bot.store.questions import Invocation
from tests.world import MONDAY


def read(line):
    invocation = from_argv(line, "") if isinstance(line, list) else Invocation(line)
    _, form, args = parse(invocation, COMMANDS, MONDAY, "UTC")
    return form, args


def test_the_prompt_is_the_rest_verbatim():
    prompt = "don't  “touch” it — ever\n\n  --name stays, `as` $is"
    _, args = read(f"/loop --name a 10m --max-runs=3 {prompt}")
    assert (args.schedule, args.text) == ("10m", prompt)
    assert args.options == {"name": ["a"], "max-runs": ["3"]}


@pytest.mark.parametrize(
    "line",
    [
        "/Loop —name “my loop” 10M go",
        "/loop@my_bot –NAME ‘my loop’ 10m go",
        "  /loop\n--name 'my loop'\n10m\r\ngo",
    ],
)
def test_what_phones_do_to_typing_is_undone(line):
    _, args = read(line)
    assert (args.value("name"), args.text.lower().split()) == ("my loop", ["10m", "go"])


def test_a_command_in_an_option_gets_its_dashes_and_quotes_back():
    assert (
        read("/goal —check “pytest —quiet -k ‘a or b’” fix")[1].value("check")
        == "pytest --quiet -k 'a or b'"
    )


@pytest.mark.parametrize(
    ("line", "names", "text"),
    [
        ("/goal clear", "clear", ""),
        ("/goal CLEAR", "clear", ""),
        ("/goal clear the build cache", "", "clear the build cache"),
        ("/goal list every broken link", "", "list every broken link"),
        ("/goal start the server", "", "start the server"),
        ("/goal resume use the backup", "resume", "use the backup"),
        ("/goal -- pause", "", "pause"),
        ("/task --every 5 auto merge 3 PRs", "", "auto merge 3 PRs"),
        (["goal", "start", "the server", "--check", "make test"], "start", "the server"),
        (["cron", "add", "--every", "30", "--prompt", "--odd 'text'"], "add", "--odd 'text'"),
    ],
)
def test_a_first_word_is_a_subcommand_only_when_the_line_has_its_form(line, names, text):
    form, args = read(line)
    assert (form.names.split("|")[0], args.text) == (names, text)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("/lop 10m go", "Did you mean /loop?"),
        ("/loop --nmae a 10m go", "Did you mean --name?"),
        ("/goal --every 10m go", "--every is not an option here"),
        ("/loop --name", "--name needs a value"),
        ("/goal --check 'make test fix it", "never closed"),
        ("/task --quiet=no 1h go", "takes no value"),
        ("/loop pause", "Example: /loop pause NAME"),
        ("/heartbeat enabel", "Did you mean enable?"),
        ("/status --json", "not an option here"),
    ],
)
def test_a_refusal_names_the_cause(line, cause):
    with pytest.raises(Refusal) as refused:
        read(line)
    assert cause in str(refused.value)


def test_a_path_is_not_a_command():
    assert not is_command("/etc/hosts looks wrong")


@pytest.mark.parametrize("command", TABLE, ids=lambda command: command.name)
def test_each_forms_example_has_that_form(command):
    for form in command.forms:
        invocation = Invocation(command.example(form), from_cli=form.shell_only)
        assert parse(invocation, COMMANDS, MONDAY, "UTC")[1] is form


WORDS = sorted(
    {verb for command in TABLE for form in command.forms for verb in form.names.split("|")}
)
PIECES = st.one_of(
    st.sampled_from(
        [
            *WORDS,
            *(f"--{name}" for name in OPTIONS),
            "10m",
            "cron * * * * *",
            "at 9:00",
            "'",
            "“",
            "—",
            "\n",
        ]
    ),
    st.text(max_size=8),
)


@settings(max_examples=600, deadline=None, derandomize=True)
@given(st.sampled_from(sorted(COMMANDS)), st.lists(PIECES, max_size=7))
def test_any_line_is_read_or_refused(name, pieces):
    for line in (" ".join([f"/{name}", *pieces]), [name, *pieces]):
        with contextlib.suppress(Refusal):
            assert read(line)[1].command == name
