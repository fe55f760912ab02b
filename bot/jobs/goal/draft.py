"""`/goal draft`: a read-only run that ends with a plan and a button to start the goal."""

import re

import msgspec

from bot.agent.prompts import prompt
from bot.agent.steps import Finish, Step, UserMessage
from bot.agent.turn import next_step
from bot.engine import questions
from bot.engine.context import RunContext, RunKind
from bot.markup import bold, clip, code, escape, shorten
from bot.sanitize import for_chat
from bot.store import CANCEL, Choice, Invocation, Question

_CHECK = re.compile(r"^\W*Check\W*`([^`\n]+)`\W*\Z", re.IGNORECASE | re.MULTILINE)


class DraftRun(RunKind):
    """The text of its wake is the `Invocation` that would start the goal, as JSON."""

    def step(self, ctx: RunContext) -> Step:
        invocation = msgspec.json.decode(ctx.run.wake.text, type=Invocation)
        if not ctx.journal.messages:
            objective = invocation.options["prompt"][0]
            return UserMessage(prompt("draft", objective=objective), given=objective)
        return next_step(ctx.journal) or Finish("drafted", lambda: _offer_plan(ctx, invocation))


def _offer_plan(ctx: RunContext, invocation: Invocation) -> None:
    plan = for_chat(ctx.journal.answer)
    if found := _CHECK.search(plan):
        invocation.options.setdefault("check", [found[1]])
        plan = plan[: found.start()].rstrip()
    check = "".join(f"\nCheck: {code(command)}" for command in invocation.options.get("check", ()))
    objective = escape(shorten(invocation.options["prompt"][0], 300))
    text = f"📝 {bold('Draft goal')}: {objective}{check}\n\n{clip(plan, 6000)}"
    chat, choices = ctx.chat.id, (Choice("Start", invocation), CANCEL)
    card = Question(kind="confirm", chat=chat, thread=ctx.thread.id, text=text, choices=choices)
    questions.put(ctx.store, card, run=ctx.run.id, urgent=True)
