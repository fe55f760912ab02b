from unittest.mock import ANY

from aiohttp import web

from adapters.telegram.platform import Telegram
from adapters.terminal.platform import Terminal
from bot.chat import TryLater
from tests.rig import Reply, call, until
from tests.rig.server import LoopbackServer
from tests.world import APPROVER, GROUP, HOUR, MINUTE, OWNER, SILENT, turn


def sends(world):
    return sum(method == "sendmessage" for _, method, _ in world.telegram.calls)


def numbering(world):
    return lambda _: f"result {len(world.requests)}"


async def test_results_outlive_an_outage_and_a_restart_in_order_with_no_second_call(world):
    await world.start(numbering(world))
    await world.say("/task --max-runs 3 1m look")
    world.telegram.refusing["sendmessage"] = ("Bad Gateway", 502)
    await world.wait(2 * MINUTE)
    await world.restart()
    await world.wait(3 * MINUTE)
    world.telegram.refusing.clear()

    posts = await world.wait(20)

    assert [post.text[-8:] for post in posts[:3]] == ["result 1", "result 2", "result 3"]
    assert len(world.requests) == 3


async def test_a_card_is_put_back_after_an_edit_whose_answer_was_lost(world, monkeypatch):
    async def edit_and_time_out(*arguments):
        await edit(*arguments)
        raise TryLater("timed out")

    await world.start()
    await world.say("/task --name news daily 09:00 the news")
    [card] = await world.say("/task show news")
    edit = Telegram.edit
    with monkeypatch.context() as patched:
        patched.setattr(Telegram, "edit", edit_and_time_out)
        await world.tap(card, "Pause")
    await world.tap(card, "Resume")
    await world.wait(MINUTE)
    assert any("Pause" in label for label in card.buttons)


async def test_an_answer_goes_ahead_of_a_backlog(world):
    await world.start(numbering(world))
    await world.say("/task 1m look")
    world.telegram.refusing["sendmessage"] = ("Bad Gateway", 502)
    await world.wait(3 * MINUTE)
    await world.say("hello")
    world.telegram.refusing.clear()
    assert (await world.wait(20))[0].text == "result 4"


async def test_flood_control_in_one_chat_is_waited_out_and_delays_no_other(world):
    await world.start()
    world.telegram.flood_control = True
    for _ in range(6):
        await world.say("hello")
    world.telegram.flood_control = False
    asked = int(world.telegram.refused[-1][1].split()[-1])

    assert await world.ask("hello", user=APPROVER) == "ok"
    assert await world.wait(asked - 0.1) == []
    assert len(await world.wait(0.1)) == 1


async def test_a_blocked_bot_says_so_elsewhere_and_delivers_once_unblocked(world):
    await world.start(numbering(world), notify=[f"telegram:{OWNER}"])
    await world.say("/task --max-runs 1 1m look", user=APPROVER)
    world.telegram.blocked.add(APPROVER)
    (notice,) = await world.wait(MINUTE)
    tried = sends(world)
    await world.wait(HOUR)
    assert (sends(world), notice.chat) == (tried, OWNER)
    assert "blocked" in notice.text
    assert "blocked" in await world.ask("/status")

    world.telegram.unblock(APPROVER)
    await world.telegram.wait("result 1", chat=APPROVER)
    assert "blocked" not in await world.ask("/status")


async def test_a_question_in_a_chat_that_cannot_be_reached_goes_to_the_notify_targets(world):
    heard = []

    async def ntfy(request):
        heard.append(await request.text())
        return web.json_response({})

    server = LoopbackServer()
    server.app.router.add_post("/{topic:.*}", ntfy)
    async with server:
        await world.start(
            turn(call("ask", question="Ship it?")), notify=[{"ntfy": f"{server.url}/t"}]
        )
        await world.say("/task 1m look")
        world.telegram.blocked.add(OWNER)
        await world.wait(HOUR)
    assert ["Ship it?" in text for text in heard] == [False, True]


async def test_a_group_that_moves_keeps_its_jobs(world):
    await world.start()
    await world.say("/task 1m look", chat=GROUP)
    world.telegram.migrated[GROUP] = -6000
    assert [post.chat for post in await world.wait(MINUTE)] == [-6000]
    assert "look" in await world.ask("/tasks", chat=-6000)


async def test_a_message_that_the_platform_refuses_blocks_none_after_it(world):
    await world.start(numbering(world))
    world.telegram.refusing["sendmessage"] = ("Bad Request: no", 400)
    await world.say("hello")
    assert sends(world) == 2  # it, and one try at saying so
    world.telegram.refusing.clear()
    assert await world.ask("hello") == "result 2"


async def test_a_long_answer_is_split_and_a_very_long_one_is_a_file(world):
    paragraphs = [f"Paragraph {number} " + "word " * 100 + "end." for number in range(30)]
    await world.start(lambda r: "\n\n".join(paragraphs[: int(r.prompt.split()[0])]))
    parts = await world.say("20")
    assert [part.text.endswith("end.") for part in parts] == [True] * 3
    (attached,) = [part for part in await world.say("30") if part.file]
    assert attached.file.decode() == "\n\n".join(paragraphs)


async def test_a_message_sent_while_the_bot_was_down_is_answered_once(world):
    await world.start()
    await world.stop()
    world.telegram.say("hello")
    await world.start()
    await world.restart()
    assert len(world.shown()) == 1


async def test_a_slow_turn_shows_typing_and_its_tool_and_leaves_nothing_behind(world):
    waits = call("shell", command="while [ ! -e go ]; do sleep 0.01; done")
    await world.start(turn(waits, "Done."), authority="yolo")
    world.telegram.say("go")
    world.telegram.say("@rig_bot go", chat=GROUP)

    def seen():
        world.clock.advance(0.5)
        return len(world.shown("shell")) == 2

    await until(seen)
    assert any(method == "sendchataction" for _, method, _ in world.telegram.calls)
    for folder in (world.workspace, *world.home.data.glob("workspaces/*")):
        (folder / "go").touch()
    await until(lambda: [message.text for message in world.shown()] == ["Done.", "Done."])


async def test_what_is_streamed_holds_no_part_of_a_secret_or_of_the_silent_word(world):
    token = world.telegram.token
    await world.start(turn(Reply(f"The token: {token} {SILENT} {token}", breaks="stalls")))
    world.telegram.say("go")
    await until(lambda: world.clock.advance(0.5) or world.shown("The token:"))
    assert token[:6] not in str(world.telegram.calls)
    assert SILENT not in str(world.telegram.calls)


async def test_typing_waits_for_as_long_as_telegram_asks(world):
    await world.start(turn(Reply(delay=60)))
    world.telegram.say("go")
    await until(lambda: world.requests)
    world.telegram.fail(30, 429)
    await until(
        lambda: world.clock.advance(0.1) or ("sendchataction", ANY) in world.telegram.refused
    )
    await until(lambda: (world.clock.next_timer() or 0) > world.clock.now() + 20)


async def test_the_pinned_board_stays_current_and_still_while_nothing_changes(world):
    await world.start(turn(SILENT))
    (board,) = await world.say("/status pin")
    await world.say("/heartbeat enable")
    await world.say("/remind --name tea in 3h tea")
    await world.wait(MINUTE)
    assert board.pinned
    assert "tea" in board.text
    changed = board.changed_at
    await world.wait(2 * HOUR)
    assert board.changed_at == changed
    await world.restart(down=HOUR)
    await world.wait(MINUTE)
    assert "tea" not in board.text


async def test_a_closed_terminals_question_goes_to_the_notify_targets_and_its_talk_does_not(world):
    world.more_platforms = lambda: [Terminal(world.home.data)]
    asks = call("ask", question="Ship it?")
    await world.start(lambda r: asks if "ship" in r.prompt else "ok", notify=[f"telegram:{OWNER}"])
    for prompt in ("look", "ship"):
        await world.shell("task", "--chat", "terminal", "in", "1m", prompt)
    (notice,) = await world.wait(HOUR)
    assert "Ship it?" in notice.text
