"""Runs the commands of `keepat …` in a shell, and tells a terminal the state of its chat."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial

import msgspec

from bot.async_calls import AsyncCalls, with_async_calls
from bot.authority import Rank
from bot.chat import TERMINAL, Address, Button, Output, Overview, Person
from bot.chat_settings import chat_at, default_chat, is_remote
from bot.commands import grammar, help_text, loops, table
from bot.commands.follow_output import Follower
from bot.commands.inbox import MessageInbox
from bot.commands.lookup import selected
from bot.commands.message import attempt
from bot.commands.records import Caller, Result
from bot.config import parse_address
from bot.engine.context import Runtime
from bot.engine.engine import Engine
from bot.errors import Refusal
from bot.markup import plain
from bot.permissions import origin_of
from bot.store import Chat, Invocation

EXIT_REFUSED = 2


class LocalConsole(MessageInbox):
    """Implements `Console`. Without `background`, this process only serves shell commands."""

    def __init__(self, runtime: Runtime, engine: Engine, *, background: bool) -> None:
        super().__init__(runtime)
        self._engine, self._background = engine, background
        self._overview: tuple[tuple[Address, int], Overview] | None = None
        self._work_before = (0, 0, 0, 0) if background else self._count_work()
        self._origin = origin_of(TERMINAL, Person.local(), Rank.OWNER)

    async def shell(self, argv: Sequence[str], folder: str, tty: bool) -> AsyncIterator[Output]:
        try:
            invocation = grammar.from_argv([self._store.clean(word) for word in argv], folder)
        except Refusal as refusal:
            yield _refused(refusal, as_json="--json" in argv)
            return
        as_json, wait = "json" in invocation.options, "wait" in invocation.options
        result, follower = await with_async_calls(partial(self._execute, invocation, tty))
        if isinstance(result, Refusal):
            yield _refused(result, as_json=as_json)
            return
        texts: list[str] = []
        async for output in follower.follow(result, self._text(result), wait=wait):
            if not as_json:
                yield output
            elif output.status is None:
                texts.append(output.text)
            else:
                data = {"text": "\n".join(texts)} if result.data is None else result.data
                yield Output(self._store.clean(_json(data)), status=output.status)

    async def choose(self, button: Button) -> Output:
        invocation = Invocation(button.command, from_cli=True)
        result, follower = await with_async_calls(partial(self._execute, invocation, True))
        if isinstance(result, Refusal):
            return _refused(result, as_json=False)
        stream = follower.follow(result, self._text(result), until_question=True)
        outputs = [output async for output in stream]
        text = "\n".join(output.text for output in outputs if output.text)
        buttons = next((output.buttons for output in reversed(outputs) if output.buttons), ())
        return Output(text, buttons=buttons, status=outputs[-1].status)

    def _execute(
        self, invocation: Invocation, tty: bool, calls: AsyncCalls
    ) -> tuple[Result | Refusal, Follower]:
        follower = Follower(self._engine, self._config, tty=tty)
        is_interactive = tty and "json" not in invocation.options

        def act() -> Result:
            chat = self._chat_for(invocation)
            thread = selected(self._store, chat, self._origin.who)
            caller = Caller(self._runtime, calls, chat, thread, self._origin, table.execute)
            caller = replace(caller, is_interactive=is_interactive, bot_is_running=self._background)
            return table.execute(caller, invocation)

        with self._store.transaction():
            size = len(invocation.line + str(invocation.options))
            return attempt(self._store, size, act), follower

    def _chat_for(self, invocation: Invocation) -> Chat:
        store, config, named = self._store, self._config, invocation.options.get("chat")
        address = parse_address(named[-1], config.platforms) if named else None
        chat = chat_at(store, config, address) if address else default_chat(store, config)
        platform = config.platforms.get(Address.of(chat.address).platform)
        if platform and not platform.token:
            why = "its platform has no token in config.yaml"
            raise Refusal(f"{chat.address} cannot be reached: {why}.")
        if invocation.folder not in ("", chat.folder) and not is_remote(config, chat):
            chat.folder = invocation.folder
            store.chats.save(chat)
        return chat

    def _text(self, result: Result) -> str:
        text, more = plain(self._store.clean(result.text)), result.pages.next_option
        return help_text.for_shell(text, table.COMMANDS) + (more and f"\nFor more, add {more}")

    def overview(self, address: Address) -> Overview:
        """This is cached, because a terminal asks for it before each message that it shows."""
        if self._overview is None or self._overview[0] != (address, self._store.version):
            fresh = self._read_overview(address)
            self._overview = (address, self._store.version), fresh
        return self._overview[1]

    def _read_overview(self, address: Address) -> Overview:
        store = self._store
        with store.transaction():
            chat = chat_at(store, self._config, address)
            goals = (job.name for job in store.jobs.live(chat.id, "goal") if job.state == "active")
            thread, threads = selected(store, chat, self._origin.who), loops.threads(store, chat)
            return Overview(thread.name, tuple(threads), next(goals, ""), store.paused)

    async def changed(self) -> None:
        await self._engine.changed()

    def has_work(self) -> bool:
        """A process that only serves the shell counts just the work that its commands added."""
        counts = zip(self._count_work(), self._work_before, strict=True)
        return any(now > before for now, before in counts)

    def _count_work(self) -> tuple[int, ...]:
        store, remote = self._store, partial(is_remote, self._config)
        with store.transaction():
            unsent = map(store.chats.get, store.outbox.chats_with_unsent())
            asked = (store.chats.get(question.chat) for question in store.questions.waiting(None))
            return (
                sum(remote(chat) and not chat.unreachable for chat in unsent),
                sum(map(remote, asked)),  # opening a terminal starts a bot to answer its questions
                0 if store.paused else store.triggers.armed_count(),
                0 if store.paused else store.runs.unblocked_count(),
            )

    def is_idle(self) -> bool:
        return self._engine.is_idle


def _json(data: object) -> str:
    return msgspec.json.format(msgspec.json.encode(data), indent=2).decode()


def _refused(refusal: Refusal, *, as_json: bool) -> Output:
    text = help_text.for_shell(str(refusal), table.COMMANDS)
    return Output(_json({"error": text}) if as_json else text, error=True, status=EXIT_REFUSED)
