"""The open cards on a screen, and the number by which each of their buttons is pressed."""

import enum
import itertools

from msgspec import Struct
from msgspec.structs import replace

from adapters.terminal.text import matches_label
from bot.chat import Button


class LocalCard(enum.StrEnum):
    """A card that the terminal shows without the bot. The value serves as its message id."""

    LEAVE = "leaving"
    RESUME = "resuming"


class NumberedButton(Struct, frozen=True):
    number: int  # 0 after the numbering has restarted
    button: Button
    message_id: str


class Cards:
    """No two open buttons share a number, so a card that arrives unasked cannot take a choice that
    was meant for another. The reply to a typed command restarts the numbering at 1."""

    def __init__(self) -> None:
        self._open: dict[str, list[NumberedButton]] = {}

    def restart_numbering(self) -> None:
        if any(card in self._open for card in LocalCard):
            return  # the person is choosing by that card's numbers
        for message_id, choices in self._open.items():
            self._open[message_id] = [replace(choice, number=0) for choice in choices]

    def set_buttons(self, message_id: str, buttons: tuple[Button, ...]) -> list[NumberedButton]:
        """Replace a message's buttons, and return them with their numbers."""
        unused = itertools.count(max((choice.number for choice in self.all()), default=0) + 1)
        kept = {choice.button.command: choice.number for choice in self._open.pop(message_id, [])}
        if list(kept) != [button.command for button in buttons]:  # they will be shown again
            kept = {command: number for command, number in kept.items() if number}
        for button in buttons:
            number = kept.pop(button.command) if button.command in kept else next(unused)
            self._open.setdefault(message_id, []).append(NumberedButton(number, button, message_id))
        return self.buttons_of(message_id)

    def buttons_of(self, message_id: str) -> list[NumberedButton]:
        return self._open.get(message_id, [])

    def all(self) -> list[NumberedButton]:
        return [choice for choices in self._open.values() for choice in choices]

    def move(self, old: str, new: str) -> None:
        self._open[new] = [replace(choice, message_id=new) for choice in self._open.pop(old)]

    def matching(self, typed: str) -> list[NumberedButton]:
        """The buttons that a line matches: none if it is a message, several if it is ambiguous."""
        word = typed.strip()
        numbered = [choice for choice in self.all() if word == str(choice.number) != "0"]
        named = {c.button.command: c for c in self.all() if matches_label(word, c.button.label)}
        return numbered or [c for c in named.values() if c.number] or list(named.values())
