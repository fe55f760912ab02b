"""The shell's way in: the same commands, answered directly, with any run that they start."""

from collections.abc import AsyncIterator, Sequence

import msgspec

from bot.access import origin_of
from bot.authority import Rank
from bot.chat import Address, Button, Output, Overview, Person
from bot.chat_settings import chat_at, default_chat, is_remote
from bot.commands import loops, table
from bot.commands.follow_output import Follower
from bot.commands.forms import Caller, Result
from bot.commands.grammar import from_argv
from bot.commands.help_text import for_shell
from bot.commands.inbox import MessageInbox
from bot.commands.lookup import selected
from bot.commands.message import attempt
from bot.config import parse_address
from bot.engine.engine import Engine
from bot.errors import Refusal
from bot.markup import plain
from bot.store.questions import Invocation

REFUSED = 2  # the exit status


class Console(MessageInbox):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine.desk)
        self._engine = engine
        self._overview: tuple[tuple[Address, int], Overview] | None = None
        self._work_before = (0, 0, 0, 0) if self.desk.background else self._work()
        self._origin = origin_of("terminal", Person.local(), Rank.OWNER)

    async def shell(self, argv: Sequence[str], folder: str, tty: bool) -> AsyncIterator[Output]:
        desk = self.desk
        try:
            invocation = from_argv([desk.clean(word) for word in argv], folder)
        except Refusal as refusal:
            yield _refused(refusal, as_json="--json" in argv)
            return
        as_json, follower = "json" in invocation.options, Follower(self._engine, tty=tty)
        result = self._execute(invocation, can_ask=tty and not as_json)
        if isinstance(result, Refusal):
            yield _refused(result, as_json=as_json)
            return
        said: list[str] = []
        async for output in follower.follow(
            result, _text(result), waits="wait" in invocation.options
        ):
            if not as_json:
                yield output
            elif output.status is None:
                said.append(output.text)
            else:
                data = {"text": "\n".join(said)} if result.data is None else result.data
                yield Output(desk.clean(_json(data)), status=output.status)

    async def choose(self, button: Button) -> Output:
        follower = Follower(self._engine, tty=True)
        result = self._execute(Invocation(button.command, shell=True), can_ask=True)
        if isinstance(result, Refusal):
            return _refused(result, as_json=False)
        outputs = [output async for output in follower.follow(result, _text(result), stops=True)]
        text = "\n".join(output.text for output in outputs if output.text)
        buttons = next((output.buttons for output in reversed(outputs) if output.buttons), ())
        return Output(text, buttons=buttons, status=outputs[-1].status)

    def _execute(self, invocation: Invocation, *, can_ask: bool) -> Result | Refusal:
        desk = self.desk

        def act() -> Result:
            named = invocation.options.get("chat")
            chat = (
                chat_at(desk, parse_address(named[-1], desk.config.platforms))
                if named
                else default_chat(desk)
            )
            platform = desk.config.platforms.get(Address.of(chat.address).platform)
            if platform and not platform.token:
                raise Refusal(
                    f"{chat.address} cannot be reached: its platform has no token in config.yaml."
                )
            if invocation.folder not in ("", chat.folder) and not is_remote(desk, chat):
                chat.folder = invocation.folder
                desk.store.chats.save(chat)
            thread = selected(desk, chat, self._origin.who)
            return table.execute(
                Caller(desk, chat, thread, self._origin, table.execute, can_ask=can_ask), invocation
            )

        with desk.store.transaction():
            result = attempt(desk, len(invocation.line) + len(str(invocation.options)), act)
        if isinstance(result, Result):
            return msgspec.structs.replace(result, text=desk.clean(result.text))
        return result

    def overview(self, address: Address) -> Overview:
        """A terminal asks before each thing that it shows, mostly with nothing changed."""
        if self._overview is None or self._overview[0] != (address, self.desk.store.version):
            fresh = self._look_over(address)
            self._overview = (address, self.desk.store.version), fresh
        return self._overview[1]

    def _look_over(self, address: Address) -> Overview:
        desk = self.desk
        with desk.store.transaction():
            chat = chat_at(desk, address)
            goals = (job for job in desk.store.jobs.live(chat.id, "goal") if job.state == "active")
            return Overview(
                selected(desk, chat, self._origin.who).name,
                tuple(loops.threads(desk, chat)),
                next((job.name for job in goals), ""),
                desk.paused,
            )

    async def changed(self) -> None:
        await self._engine.changed()

    def has_work(self) -> bool:
        """Without a bot, only what commands have added counts: looking starts none."""
        return any(now > then for now, then in zip(self._work(), self._work_before, strict=True))

    def _work(self) -> tuple[int, ...]:
        desk, store = self.desk, self.desk.store
        with store.transaction():
            mailed = (store.chats.get(chat) for chat in store.outbox.chats_with_unsent())
            asked = (store.chats.get(question.chat) for question in store.questions.waiting(None))
            return (
                sum(is_remote(desk, chat) and not chat.unreachable for chat in mailed),
                sum(is_remote(desk, chat) for chat in asked),  # a terminal starts a bot itself
                0 if desk.paused else store.triggers.armed_count(),
                0 if desk.paused else store.runs.moving_count(),
            )

    def is_idle(self) -> bool:
        return self._engine.is_idle


def _text(result: Result) -> str:
    text = for_shell(plain(result.text), table.COMMANDS)
    for page in result.pages:
        if page.then and (option := {"Older": "before", "Next": "page"}.get(page.label)):
            text += f"\nFor more, add --{option} {page.then.options[option][0]}"
    return text


def _json(data: object) -> str:
    return msgspec.json.format(msgspec.json.encode(data), indent=2).decode()


def _refused(refusal: Refusal, *, as_json: bool) -> Output:
    text = for_shell(str(refusal), table.COMMANDS)
    return Output(_json({"error": text}) if as_json else text, error=True, status=REFUSED)
