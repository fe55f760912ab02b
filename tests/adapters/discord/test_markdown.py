"""Markdown as Discord reads it."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.discord.markdown import ZERO_WIDTH_SPACE, split_markdown, utf16_length
from adapters.discord.parts import split
from bot.chat import Post
from bot.markup import block, code, escape

# Discord's client reads code and escapes by these rules, from left to right.
READING = re.compile(
    r"```(?:[\w+.#-]+\n)?\n*(?P<block>[^\n].*?)\n*```|\\(?P<escaped>[^0-9A-Za-z\s])"
    r"|(?P<ticks>`+)(?P<code>.*?[^`])(?P=ticks)(?!`)",
    re.DOTALL,
)
MARKS = [
    "`",
    "``",
    "```",
    "~~~",
    "\n",
    "\n\n",
    " ",
    "\\",
    "*",
    "_",
    "|",
    "---",
    "#",
    ">",
    "1.",
    "<",
]
TEXTS = st.lists(st.sampled_from([*MARKS, "a", "é", "😀", "word ", "x" * 70]), max_size=60).map(
    "".join
)


def ink(text):
    return re.sub(rf"[\s{ZERO_WIDTH_SPACE}]", "", text)


def as_read(markdown, room):
    read = (
        READING.sub(lambda m: m["block"] or m["escaped"] or m["code"], piece)
        for piece in split_markdown(markdown, room)
    )
    return ink("".join(read))


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("**a** _b_ `c`\n> d\n\n1. e", "**a** _b_ `c`\n> d\n\n1. e"),
        ("#### Small\r\n---", "### Small\n" + "─" * 12),
        ("+ a\n  - [ ] b\n- [x] c", "- a\n  - ☐ b\n- ☑ c"),
        ("![plot](https://x.org/p.png)", "[plot](https://x.org/p.png)"),
        ("a || b || `c || d`", r"a \|\| b \|\| `c || d`"),
        ("1. Run\n   ~~~sh\n   ls\n   ~~~", "1. Run\n```sh\nls\n```"),
        ("```py\ncut off", "```py\ncut off\n```"),
        (
            "| Job | State | Note |\n|:--|--:|---|\n| a | `ok` | |\n| b | red | x \\| y |",
            "**Job**\n- a · State: `ok`\n- b · State: red · Note: x | y",
        ),
        (escape("https://x.org/~me/_a_?q=$1 *b*"), r"https://x.org/~me/_a_?q=$1 \*b\*"),
        (escape("é_a_é snake_case"), r"é_a\_é snake_case"),
        (block("```\n@everyone"), f"```\n``{ZERO_WIDTH_SPACE}`\n@everyone\n```"),
        (code("a``b"), f"`` a`{ZERO_WIDTH_SPACE}`b ``"),
    ],
)
def test_markdown_is_put_in_terms_that_discord_renders(markdown, shown):
    assert split_markdown(markdown, 2000) == [shown]


def test_a_long_answer_is_cut_between_blocks():
    blocks = ["one\n" * 300 + "end", block("two\n\n" * 250, "py"), "three\n" * 200 + "end"]
    assert split_markdown("\n\n".join(blocks), 2000) == blocks


def test_a_long_code_block_is_reopened_and_keeps_its_indents():
    lines = [f"    line {n}" for n in range(500)]
    parts = [piece.split("\n") for piece in split_markdown(block("\n".join(lines), "py"), 2000)]
    assert {(part[0], part[-1]) for part in parts} == {("```py", "```")}
    assert [line for part in parts for line in part[1:-1]] == lines


def test_an_empty_post_is_still_a_message():
    assert [part.body()["content"] for part in split(Post(" \n"))] == [ZERO_WIDTH_SPACE]


@settings(max_examples=300, deadline=None)
@given(TEXTS | st.text(), st.integers(50, 200))
def test_any_text_gives_pieces_that_fit_and_close_their_fences(text, room):
    for piece in split_markdown(text, room):
        assert piece.strip()
        assert utf16_length(piece) <= room
        assert "`" not in READING.sub("", piece)


@settings(max_examples=300, deadline=None)
@given(TEXTS, st.sampled_from([escape, code, block]), st.integers(50, 200))
def test_text_that_the_bot_quotes_reads_as_it_was(text, quote, room):
    assert as_read(quote("a" + text), room) == ink("a" + text)


@pytest.mark.parametrize("where", [0, 1, 40])
def test_one_long_cell_is_shown_once(where):
    rows = [f"| item {n} | fine |" for n in range(50)]
    rows[where] = f"| note | {'long ' * 300} |"
    assert len(split_markdown("\n".join([rows[0], "|---|---|", *rows[1:]]), 2000)) == 2
