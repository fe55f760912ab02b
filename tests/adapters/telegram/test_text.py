"""Markdown as a Telegram user sees it."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from adapters.telegram.text import split_markdown
from bot import markup
from tests.rig.telegram_text import pinged, utf16_length


def shown(markdown):
    return "\n".join(piece.text for piece in split_markdown(markdown))


def marked(piece):
    units = piece.text.encode("utf-16-le")
    return [
        (e.type, units[e.offset * 2 : (e.offset + e.length) * 2].decode("utf-16-le"))
        for e in piece.entities
    ]


def pings(piece):
    return pinged(piece.text, [entity.to_dict() for entity in piece.entities])


@pytest.mark.parametrize(
    "text",
    [
        "$5 and $6",
        "$HOME/$USER and $$",
        "one\ntwo\n\nthree",
        "List<String> and <b>tags</b>",
        "before\n\n<div>\nhello\n</div>\n\nafter",
        "a || b || c",
        "~5 to 10~ items",
        "snake_case_name",
        "#",
    ],
)
def test_what_only_looks_like_markup_stays_as_it_is(text):
    assert shown(text) == text


def test_markdown_becomes_entities_and_headings_get_no_emoji():
    (piece,) = split_markdown(
        "### 😀 Plan\n- **a** ~~b~~\n- [c](https://example.com)\n```sh\nls\n```"
    )
    assert piece.text == "😀 Plan\n• a b\n• c\nls"
    assert marked(piece) == [
        ("bold", "😀 Plan"),
        ("bold", "a"),
        ("strikethrough", "b"),
        ("text_link", "c"),
        ("pre", "ls"),
    ]
    assert shown("# Title") == "Title"


def test_code_in_a_list_starts_on_its_own_line():
    assert shown("1. Run:\n   ```\n   make\n   ```") == "1. Run:\nmake"


def test_only_the_mentions_of_a_post_ping():
    text = "😀 @alice, [bob](tg://user?id=7), **@ca**rol, a@example.com, https://example.com/@dan"
    (piece,) = split_markdown(text, ["1001", "1002"])
    assert pings(piece) == ["1001", "1002"]
    assert [text for kind, text in marked(piece) if kind == "code"] == ["@alice", "@carol"]


def test_a_long_answer_is_cut_between_blocks():
    prose, code = "word " * 500 + "end", "line\n\n" * 400 + "end"
    first, second = split_markdown(f"{prose}\n\n```\n{code}\n```\n\nbye")
    assert (first.text, marked(second)) == (prose, [("pre", code)])


def test_no_formatting_is_lost_to_the_limit_on_entities():
    found = split_markdown("\n".join(f"**{n}** @name{n}" for n in range(120)))
    assert [len(piece.entities) for piece in found] == [100, 100, 40]


TOKENS = [*"\\`*_~|[]()<>$&#=+-.!:;@ \n1aé😀", "```", "**", "amp;", "1. ", "@name", "http://a.bc/"]
TEXTS = st.lists(st.sampled_from(TOKENS), min_size=1, max_size=14).map("".join)


def clean_up(text):
    """Markdown has no way to escape a space at the edge of a line, or a second empty line."""
    return "\n".join(filter(None, (line.strip() for line in text.split("\n"))))


@settings(max_examples=400, deadline=None)
@given(TEXTS.map(clean_up).filter(bool))
def test_escaped_text_comes_out_as_it_went_in(text):
    assert shown(markup.escape(text)) == text
    assert shown(f"a {markup.code(text)} b") == f"a {text.replace(chr(10), ' ')} b"
    assert shown(markup.block(f"  {text}")) == f"  {text}"


RUNS = st.tuples(TEXTS | st.text(max_size=5), st.sampled_from([1, 1, 1, 150, 2100]))


@settings(max_examples=60, deadline=None)
@given(st.lists(RUNS.map(lambda run: run[0] * run[1]), max_size=4).map("".join))
@example("1. _@name" * 150 + "_" * 150)
def test_any_text_gives_messages_that_telegram_takes(text):
    for piece in split_markdown(text):
        assert piece.text.strip()
        assert utf16_length(piece.text) <= 4096
        assert len(piece.entities) <= 100
        assert all(inner for _, inner in marked(piece))
        assert all(e.offset + e.length <= utf16_length(piece.text) for e in piece.entities)
        assert not pings(piece)


@pytest.mark.parametrize("unit", ["😀", "a😀", "word ", "line\n", "a@bc"])
def test_cutting_loses_nothing(unit):
    text = "x" + unit * 5000
    assert "".join(shown(text).split()) == "".join(text.split())


@pytest.mark.parametrize("where", [0, 1, 40])
def test_one_long_cell_does_not_pad_the_whole_table(where):
    rows = [f"| item {n} | fine | {n} |" for n in range(50)]
    rows[where] = f"| note | {'long ' * 300} | 0 |"
    [message] = split_markdown("\n".join([rows[0], "|---|---|---|", *rows[1:]]))
    assert "item 49 | fine | 49" in message.text
