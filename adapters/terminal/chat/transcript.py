"""Prints the bot's posts. Printed text cannot be changed, so an edit prints what is new."""

from rich.console import RenderableType

from adapters.terminal.chat import render
from adapters.terminal.chat.cards import Cards
from adapters.terminal.chat.ui import ChatUi
from bot.chat import Post

MAX_REMEMBERED_POSTS = 1000  # an edit or a second delivery is compared with these


class Transcript:
    def __init__(self, ui: ChatUi) -> None:
        self.cards = Cards()
        self._ui = ui
        self._posts: dict[str, Post] = {}

    def note(self, text: str, style: str = "dim") -> None:
        self._write(render.note(text, style))

    def show(self, message_id: str, post: Post, edit: bool = False, repeat: bool = True) -> None:
        """Print a post. Unless `repeat`, a card that is already open only takes the new id."""
        if not (repeat or edit) and (same := self._identical_card(post)):
            self.cards.move(same, message_id)
            self._posts.pop(same, None)
        elif message_id in self._posts:
            self._show_edit(message_id, self._posts.pop(message_id), post)
        elif post.buttons or not edit:
            if post.buttons and post.answers:
                self.cards.restart_numbering()
            offered = self.cards.set_buttons(message_id, post.buttons)
            self._write(render.markdown(post.text), *[render.choices(offered)] * bool(offered))
        self._posts[message_id] = post
        if len(self._posts) > MAX_REMEMBERED_POSTS:
            del self._posts[next(iter(self._posts))]

    def forget(self, message_id: str) -> None:
        self.cards.set_buttons(message_id, ())
        self._posts.pop(message_id, None)

    def _identical_card(self, post: Post) -> str | None:
        """The id of an open card with the same text and buttons."""
        for message_id, shown in self._posts.items():
            is_open = self.cards.buttons_of(message_id)
            if is_open and (shown.text, shown.buttons) == (post.text, post.buttons):
                return message_id
        return None

    def _show_edit(self, message_id: str, old: Post, new: Post) -> None:
        """Print the first line and those that changed, or the whole post if a code block did."""
        offered = self.cards.set_buttons(message_id, new.buttons)
        before, after = old.text.splitlines(), new.text.splitlines()
        changed = [line for line in after if line.strip() and line not in before]
        parts: list[RenderableType] = []
        if changed:
            fenced = [line for part in new.text.split("```")[1::2] for line in part.splitlines()]
            whole = after[0].startswith("```") or any(line in fenced for line in changed)
            lines = after if whole else [after[0], *(line for line in changed if line != after[0])]
            parts.append(render.markdown("\n".join(lines)))
        if offered and new.buttons != old.buttons:
            parts = [*(parts or map(render.markdown, after[:1])), render.choices(offered)]
        if parts:
            self._write(*parts)

    def _write(self, *parts: RenderableType) -> None:
        self._ui.write(render.to_text(*parts, colour=self._ui.colour) + "\n")
