"""Sending to Telegram, and what its refusals mean."""

import traceback

import pytest

from bot.chat import (
    Address,
    Button,
    File,
    Moved,
    Post,
    Rejected,
    TryLater,
    TurnProgress,
    Unreachable,
)

OWNER, TOPIC = Address("telegram", "1001"), Address("telegram", "-5", "3")


async def post(telegram, post, address=OWNER):
    return [await telegram.send(address, part, "nonce") for part in telegram.split(post)]


def buttons(*labels):
    return tuple(Button(label, f"/{label[:9]}") for label in labels)


async def test_a_long_post_arrives_in_its_topic_with_buttons_on_the_last_part(server, telegram):
    long = Post("word " * 1000, buttons("Pause"), silent=True, mentions=("1001",))
    ids = await post(telegram, long, TOPIC)
    assert ids == [str(message.id) for message in server.messages]
    assert [(m.chat, m.thread, m.silent, m.buttons, m.pinged) for m in server.messages] == [
        (-5, 3, True, {}, []),
        (-5, 3, True, {"Pause": "/Pause"}, ["1001"]),
    ]
    assert all(params["link_preview_options"]["is_disabled"] for *_, params in server.calls)


@pytest.mark.parametrize(
    ("labels", "rows"),
    [
        (["Approve", "Always", "Deny"], [3]),
        (["Read only", "Safe", "Everything", "Cancel"], [2, 2]),
        (["Approve", "Always", "Any gh run view and more …", "Deny"], [2, 1, 1]),
    ],
)
async def test_buttons_share_a_row_while_their_labels_fit(server, telegram, labels, rows):
    await post(telegram, Post("card", buttons(*labels)))
    assert [len(row) for row in server.messages[0].markup["inline_keyboard"]] == rows


async def test_empty_text_and_bad_links_lose_no_message(server, telegram):
    for text in (" \n", "[a](./a.py) [b](http://)", "**see** [@name](http://example.com:99999)"):
        await post(telegram, Post(text))
    assert [message.text for message in server.messages] == ["…", "a b", "see @name"]
    assert not server.messages[-1].pinged


async def test_a_file_takes_a_short_text_as_its_caption(server, telegram):
    file = File("answer.md", b"# hi")
    for text in ("", "x" * 2000, "**here**"):
        *_, last = await post(telegram, Post(text, file=file))
    await telegram.edit(OWNER, last, telegram.split(Post("there!", file=file))[0])
    assert [(len(m.text), m.file_name, m.file) for m in server.messages] == [
        (0, "answer.md", b"# hi"),
        (2000, "", None),
        (0, "answer.md", b"# hi"),
        (6, "answer.md", b"# hi"),
    ]


async def test_a_card_is_rewritten_pinned_and_deleted(server, telegram):
    (card,) = await post(telegram, Post("open", buttons("Approve")))
    (closed,) = telegram.split(Post("closed"))
    await telegram.pin(OWNER, card)
    for _ in range(2):
        await telegram.edit(OWNER, card, closed)
    assert [(m.text, m.buttons, m.pinned) for m in server.shown()] == [("closed", {}, True)]
    for _ in range(2):
        await telegram.delete(OWNER, card)
    with pytest.raises(Rejected):
        await telegram.edit(OWNER, card, closed)


@pytest.mark.parametrize(
    ("description", "status", "kind"),
    [
        ("Forbidden: bot was blocked by the user", 403, Unreachable),
        ("Bad Request: chat not found", 400, Unreachable),
        ("Bad Request: TOPIC_CLOSED", 400, Unreachable),
        ("Bad Request: not enough rights to send text messages to the chat", 400, Unreachable),
        ("Bad Request: not enough rights to send documents to the chat", 400, Rejected),
        ("Request Entity Too Large", 413, Rejected),
        ("Unauthorized", 401, TryLater),
        ("No route to /bot{token}/sendMessage", 502, TryLater),
    ],
)
async def test_a_failure_is_classified_and_hides_the_token(
    server, telegram, description, status, kind
):
    server.refusing["sendmessage"] = (description.format(token=server.token), status)
    with pytest.raises(kind) as failure:
        await post(telegram, Post("hi"))
    assert server.token not in "".join(traceback.format_exception(failure.value))
    assert len(server.calls) == 1


async def test_flood_control_and_a_move_say_when_and_where(server, telegram):
    server.migrated[-5] = -1005
    with pytest.raises(Moved) as moved:
        await post(telegram, Post("hi"), Address("telegram", "-5"))
    assert str(moved.value.address) == "telegram:-1005"
    server.fail(600, 429)
    with pytest.raises(TryLater) as flood:
        await post(telegram, Post("hi"))
    assert flood.value.after == pytest.approx(600, abs=30)


async def test_a_turn_shows_typing_and_never_a_draft_which_would_lock_androids_send_button(
    server, telegram
):
    assert not await telegram.show(OWNER, TurnProgress(9))
    assert not await telegram.show(OWNER, TurnProgress(9, "**Let me** look", "read_file"))
    assert not await telegram.show(TOPIC, TurnProgress(10, "text"))
    assert [method for _, method, _ in server.calls] == ["sendchataction"] * 2
