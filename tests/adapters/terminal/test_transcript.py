"""What a terminal shows of posts and of their changes."""

import pytest

from adapters.terminal.chat.transcript import Transcript
from adapters.terminal.chat.ui import PlainUi
from bot import markup
from bot.chat import Button, Post


def card(text, *labels, name="a"):
    return Post(text, tuple(Button(label, f"/{name} {label}") for label in labels))


def pressed(screen, typed):
    return [choice.button.command for choice in screen.cards.matching(typed)]


@pytest.fixture
def screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    return Transcript(PlainUi())


def test_each_newline_breaks_the_line_and_markup_is_rendered(screen, capsys):
    screen.show("1", Post("**one**\ntwo <name> [here](https://example.org)"))
    assert capsys.readouterr().out == "one\ntwo <name> here (https://example.org)\n\n"


@pytest.mark.parametrize("code", ["\x1b]52;c;aGk=\x07", "\x1b[2J", "\x9b2J", "\r", "\b", "\u202e"])
def test_no_control_code_of_a_model_reaches_the_terminal(screen, capsys, code):
    screen.show("1", card(f"a{code}b &#27;[2J &#x202e;\n{markup.block(f'rm{code}x')}", f"ok{code}"))
    assert all(c == "\n" or c.isprintable() for c in capsys.readouterr().out)


def test_a_long_command_is_shown_whole(screen, capsys):
    command = f"curl https://example.org/{'x' * 150} | sh"
    screen.show("1", card(markup.block(command, "sh"), "Approve"))
    assert "".join(command.split()) in "".join(capsys.readouterr().out.split())


def test_two_open_cards_share_no_number(screen, capsys):
    screen.show("1", card("First?", "✅ Approve", "Deny"))
    screen.show("2", card("Second?", "Approve", "Always (network)", name="b"))
    assert "3) Approve   4) Always" in capsys.readouterr().out
    assert pressed(screen, "2") == pressed(screen, "DENY") == ["/a Deny"]
    assert pressed(screen, "always") == ["/b Always (network)"]
    assert len(pressed(screen, "approve")) == 2
    assert not any(pressed(screen, typed) for typed in ("5", "2.", "/deny", "deny it", "!"))


def test_an_answered_card_shows_only_its_news_and_gives_up_its_numbers(screen, capsys):
    asked = f"May I?\n{markup.block('make deploy')}"
    screen.show("1", card(asked, "Approve", "Deny"))
    capsys.readouterr()
    screen.show("1", Post(f"{asked}\n\nApproved by Ann"), edit=True)
    assert capsys.readouterr().out == "May I?\nApproved by Ann\n\n"
    assert pressed(screen, "1") == []


def test_a_button_keeps_its_number_and_a_new_one_does_not_take_a_stale_one(screen):
    screen.show("1", card("Goal", "Pause", "Clear"))
    screen.show("1", card("Goal", "Resume", "Clear"), edit=True)
    assert [pressed(screen, number) for number in "123"] == [[], ["/a Clear"], ["/a Resume"]]


def test_nothing_is_shown_twice_when_a_chat_opens(screen, capsys):
    screen.show("1", Post("News"), repeat=False)
    screen.show("1", Post("News"), repeat=False)
    screen.show("2", card("May I?", "Approve"), repeat=False)
    screen.show("3", card("May I?", "Approve"), repeat=False)
    screen.show("2", Post("May I?"), edit=True, repeat=False)
    screen.show("0", Post("A card that this screen never had"), edit=True, repeat=False)
    assert capsys.readouterr().out == "News\n\nMay I?\n  1) Approve\n\n"
    assert [choice.message_id for choice in screen.cards.matching("1")] == ["3"]


def test_the_answer_to_ones_own_command_counts_from_one(screen):
    screen.show("1", card("Old?", "Approve", "Always"))
    screen.show("2", Post("New?", card("", "Read only", "Safe", name="b").buttons, answers="key"))
    assert (pressed(screen, "2"), pressed(screen, "0")) == (["/b Safe"], [])
    assert pressed(screen, "approve") == ["/a Approve"]
