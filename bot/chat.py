"""The platform-neutral records and interfaces between the bot and its adapters."""

import getpass
import io
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Literal, Protocol, Self

from msgspec import Struct

TERMINAL = "terminal"  # the only platform whose users are owners without being listed


class Address(Struct, frozen=True):
    """A chat, written `PLATFORM:ID[:TOPIC]`, or `terminal[:NAME]`."""

    platform: str
    id: str = ""
    topic: str = ""

    @classmethod
    def of(cls, stored: str) -> Self:
        return cls(*stored.split(":"))

    def __str__(self) -> str:
        return ":".join(filter(None, (self.platform, self.id, self.topic)))


class Person(Struct, frozen=True):
    id: str
    name: str
    roles: tuple[str, ...] = ()

    @classmethod
    def local(cls) -> Self:
        """The user at this machine's terminal."""
        try:
            return cls("local", getpass.getuser())
        except KeyError, OSError:  # a container's user may have no name
            return cls("local", "owner")


class Attachment(Struct, frozen=True):
    """A file that a person sent. It is downloaded only if they may talk to the bot."""

    name: str
    kind: Literal["file", "photo", "voice"]
    size: int
    download: Callable[[], Awaitable[bytes]]  # raises Refusal if a retry would not help
    forwarded: bool = False


class Forward(Struct, frozen=True):
    """Someone else's message that a person passed on. It is data, and never their own words."""

    sender: str  # a name, or a phrase such as "the channel Daily News"
    text: str


class Incoming(Struct, frozen=True, kw_only=True):
    """A message, a slash command, or a tap, whose `text` is the button's `command`."""

    key: str  # the same each time that the platform delivers it, and never reused
    address: Address
    person: Person
    text: str  # without the bot's own mention
    private: bool  # the chat is between this person and the bot
    addressed: bool = True  # a command for this bot, a mention of it, or a reply to it
    reply_to: str = ""  # the id of the bot's message that this replies to
    quoted: str = ""  # the text of the message that this replies to, whoever wrote it
    pressed: str = ""  # the id of the message whose button was tapped
    files: tuple[Attachment, ...] = ()
    can_whisper: bool = False  # the platform can show a refusal to this person alone
    folder: str = ""  # where a terminal was opened
    message: str = ""  # the platform's id of the message, if it can be edited and replied to
    edited: bool = False  # this is a later version of `message`
    forwards: tuple[Forward, ...] = ()
    pasted: Attachment | None = None  # more of the text, which the platform turned into a file
    parent: Address | None = None  # the channel that this chat is a thread of
    more: tuple[Incoming, ...] = ()  # the later parts of an album or of a text that was split


class Hook(Struct, frozen=True):
    """A webhook request that had the right secret."""

    name: str
    delivery: str  # the sender's id for it, if it gave one
    event: str
    body: str


class Ack(Struct, frozen=True):
    """The bot's response to an `Incoming`, once it is safely stored."""

    whisper: str = ""  # plain text that only the sender sees; set only if `can_whisper`
    answered: bool = False  # a post whose `answers` is its key is in the outbox


class Button(Struct, frozen=True):
    label: str
    command: str  # at most 64 bytes; it runs as if whoever taps it had typed it


class File(Struct, frozen=True, omit_defaults=True):
    """A file to send. A large one has the `path` of a copy on disk in place of its `content`."""

    name: str
    content: bytes = b""
    path: str = ""

    @property
    def size(self) -> int:
        return Path(self.path).stat().st_size if self.path else len(self.content)

    def open(self) -> BinaryIO:
        return Path(self.path).open("rb") if self.path else io.BytesIO(self.content)


class Post(Struct, frozen=True, omit_defaults=True):
    """A message of the bot's. `text` is Markdown in which each newline is a line break."""

    text: str
    buttons: tuple[Button, ...] = ()
    file: File | None = None
    silent: bool = False  # it arrives without a sound
    mentions: tuple[str, ...] = ()  # users or roles to ping; the text itself pings nobody
    answers: str = ""  # the key of the `Incoming` that it is the immediate answer to
    thread: str = ""  # the name of the thread that it belongs to, if any
    reply_to: str = ""  # the id of the person's message that it is shown as a reply to


class TurnProgress(Struct, frozen=True):
    """The current state of a person's turn: thinking, writing `text`, using `tool`, or over."""

    run: int
    text: str = ""
    tool: str = ""
    over: bool = False


class DeliveryError(Exception):
    """A platform's failure, classified. The message is written for a person."""


class TryLater(DeliveryError):
    """An outage or flood control. `after` is how many seconds the platform asked for."""

    def __init__(self, why: str, after: float | None = None) -> None:
        super().__init__(why)
        self.after = after


class Unreachable(DeliveryError):
    """No post arrives until a person acts: the bot is blocked, or the terminal is closed."""


class Rejected(DeliveryError):
    """The platform will never accept this message, or the message to change is gone."""


class Moved(DeliveryError):
    """The chat has a new address."""

    def __init__(self, address: Address) -> None:
        super().__init__(f"the chat moved to {address}")
        self.address = address


class MenuItem(Struct, frozen=True):
    """A command, for a platform's own menu."""

    name: str
    summary: str  # at most 100 characters
    usage: str  # what may follow the name, in at most 100 characters; empty if nothing may


class Inbox(Protocol):
    """What a platform can tell and ask the bot."""

    async def receive(self, incoming: Incoming) -> Ack:
        """Store and handle a message, once for each key. If this raises, deliver it again."""

    async def synced(self) -> None:
        """Wait until all that was received is on the disk. Confirm nothing before that."""

    def reachable(self, address: Address) -> None:
        """Report that a chat that was `Unreachable` can be reached again."""

    def moved(self, old: Address, new: Address) -> None: ...

    def health(self, platform: str, problem: str) -> None:
        """Report a problem that only an owner can fix, such as a rejected token; "" clears it."""

    def addresses(self, platform: str) -> list[Address]:
        """The chats on that platform in which the bot has been spoken to."""

    def get_setting(self, key: str) -> str:
        """The value that `set_setting` last stored under the key, or ""."""

    def set_setting(self, key: str, value: str) -> None: ...

    def menu(self) -> list[MenuItem]: ...

    def suggest(self, address: Address, person: Person, line: str) -> list[str]:
        """Whole lines that complete a command line as it is being typed; at most 25."""


class Platform:
    """The base class of a chat service's adapter. By default, the optional calls do nothing.

    A `part` is the platform's own form of one message. A failed call raises a `DeliveryError`,
    and the adapter does not retry it.
    """

    name: str
    file_limit: int  # bytes in a file that the bot sends

    async def listen(self, inbox: Inbox) -> None:
        """Pass everything that people say to the inbox, through any outage, until cancelled."""

    def split(self, post: Post) -> Sequence[Any]:
        """Split a post into one or more parts, the same each time, with buttons on the last."""
        return [post]

    async def send(self, address: Address, part: Any, nonce: str) -> str:
        """Send a part and return its id. `nonce` is the same on each try, in 25 characters."""
        raise NotImplementedError

    async def edit(self, address: Address, message: str, part: Any) -> None: ...

    async def delete(self, address: Address, message: str) -> None: ...

    async def pin(self, address: Address, message: str) -> None: ...

    async def show(self, address: Address, progress: TurnProgress) -> bool:
        """Show that the bot is working. Return False if that shows only "typing", without the text
        and tool. The bot then posts and edits a temporary message of its own."""
        return True


class ThreadStatus(Struct, frozen=True):
    name: str
    state: Literal["running", "waiting", "idle", "off"]
    next_at: float | None = None


class Overview(Struct, frozen=True):
    """What a terminal keeps on screen about its chat."""

    selected: str
    threads: tuple[ThreadStatus, ...]
    goal: str = ""  # the name of an active goal
    paused: bool = False


class Output(Struct, frozen=True, omit_defaults=True):
    """Text for a shell to print unchanged. A command's last output has the exit status."""

    text: str = ""
    error: bool = False  # for standard error
    buttons: tuple[Button, ...] = ()  # an open question; a choice goes to `Console.choose`
    status: int | None = None


class Console(Inbox, Protocol):
    """The further calls of the terminal and the shell. Every caller counts as an owner."""

    def shell(self, argv: Sequence[str], folder: str, tty: bool) -> AsyncIterator[Output]:
        """Run `keepat ARGV…`, following any run that it has to wait for."""

    async def choose(self, button: Button) -> Output:
        """Press a button that `shell` showed."""

    def overview(self, address: Address) -> Overview: ...

    async def changed(self) -> None:
        """Return after the next change to the store."""

    def has_work(self) -> bool:
        """Whether the bot has jobs or posts left, or questions open in a remote chat."""

    def is_idle(self) -> bool:
        """Whether no run is in progress."""
