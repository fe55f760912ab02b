"""The text and buttons of a question's card."""

from bot.authority import Grant
from bot.chat import Address, Button, Post
from bot.chat_settings import is_remote
from bot.config import Config
from bot.delivery.cards import Card
from bot.markup import bold, code, escape, shorten
from bot.store import Chat, Decision, Question, Store


def question_card(store: Store, config: Config, chat: Chat, number: int) -> Card | None:
    if not (question := store.questions.find(number)):
        return None
    text = question.text
    if question.chat != chat.id:
        text = f"In {code(store.chats.get(question.chat).address)}:\n{text}"
    if question.state != "open":
        if question.kind == "confirm":  # the next card has the rest
            text = text.partition("\n")[0]
        return Card(Post("\n\n".join(filter(None, (text, _answer_line(question))))), live=False)
    numbered = enumerate(question.choices, 1)
    buttons = tuple(Button(choice.label, f"/choose {question.id} {n}") for n, choice in numbered)
    mentions = () if chat.private else _to_ping(config, chat, question)
    if question.need and (always := question.need.always):
        text += f"\n\nAlways allows {describe_grant(always)} from now on."
    if question.kind == "ask" or question.typed:
        text += f"\n\n{_how_to_type(store, config, chat, question)}"
    return Card(Post(text, buttons, mentions=mentions))


def _to_ping(config: Config, chat: Chat, question: Question) -> tuple[str, ...]:
    """In a group: the approvers, or the person for whom an offer, such as a reminder, is meant."""
    name = Address.of(chat.address).platform
    if not (platform := config.platforms.get(name)):
        return ()
    if question.needs_approver:
        return tuple(map(str, platform.approvers))
    user = question.asked_of.removeprefix(f"{name}:")
    return (user,) if question.kind == "offer" and user.isdigit() else ()


def describe_grant(grant: Grant, *, whole: bool = False) -> str:
    subject = code(shorten(grant.subject, 200))
    return {
        "network": "the network",
        "command": f"the command {subject}" if whole else "this exact command",
        "prefix": f"any {subject} …",
        "host": f"fetching from {subject}",
        "site": f"any address at {subject}",
        "tool": f"the tool {subject}",
        "write": f"writing {subject}",
    }[grant.kind]


def cli_choices(question: Question) -> str:
    numbered = enumerate(question.choices, 1)
    return "".join(f"\n  keepat choose {question.id} {n}  # {c.label}" for n, c in numbered)


def _how_to_type(store: Store, config: Config, chat: Chat, question: Question) -> str:
    job = store.jobs.find(question.job)
    if job and (job.kind != "goal" or question.chat != chat.id):
        family = job.kind if job.kind in ("loop", "task") else "job"
        how = "reply to this, or send" if is_remote(config, chat) else "send"
        return f"To answer in words, {how} {code(f'/{family} answer {job.name} …')}"
    return "Type your answer." if chat.private else "To answer in words, reply to this."


def _answer_line(question: Question) -> str:
    by, comment = escape(question.answered_by), escape(shorten(question.comment, 200))
    if question.state == "withdrawn":
        return comment and f"Withdrawn: {comment}."
    if question.kind != "approval":
        return f"→ {bold(shorten(question.answer, 200))} · {by}"
    if question.is_denied:
        return f"✖ Denied by {by}" + (comment and f": {comment}")
    scope = "" if question.decision is Decision.APPROVE else f" ({escape(question.answer)})"
    return f"✔ Approved by {by}{scope}"
