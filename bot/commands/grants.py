"""/grants: lists and revokes what was allowed for good."""

import msgspec

from bot.chat import Button
from bot.commands.forms import Args, Caller, Result
from bot.commands.lookup import page_of
from bot.engine.question_cards import describe_grant
from bot.errors import Refusal
from bot.markup import bold, escape, shorten
from bot.store import Invocation


def listing(caller: Caller, args: Args) -> Result:
    store = caller.store
    found, pages = page_of(args, lambda *page: store.grants.in_chat(caller.chat.id, *page))
    holders = [store.jobs.get(row.job).name if row.job else "this chat" for row in found]
    lines = [
        f"\\#{row.id} {bold(holder)}: {describe_grant(row.what, whole=True)} "
        f"· by {escape(row.given_by)}"
        for row, holder in zip(found, holders, strict=True)
    ]
    buttons = tuple(Button(f"Revoke #{row.id}", f"/grants revoke {row.id}") for row in found[:10])
    data = [
        {"id": row.id, "holder": holder, "kind": row.what.kind, "subject": row.what.subject}
        for row, holder in zip(found, holders, strict=True)
    ]
    return Result("\n".join(lines) or "This chat has no grants.", data, buttons, pages)


def revoke(caller: Caller, args: Args) -> Result:
    store, word = caller.store, args.words["GRANT"].lower().removeprefix("#")
    found = [
        row for row in store.grants.in_chat(caller.chat.id, -1, 0) if word in ("all", str(row.id))
    ]
    if not found:
        raise Refusal(f"This chat has no grant {shorten(word, 20)}.", "/grants")
    for row in found:
        store.grants.remove(row)
        caller.audit(f"revoked a grant: {row.what.kind} {row.what.subject}")
    what = describe_grant(found[0].what, whole=True) if len(found) == 1 else f"{len(found)} grants"
    left = listing(caller, Args(Invocation("/grants"), "grants"))
    return msgspec.structs.replace(left, text=f"Revoked {what}.\n\n{left.text}", replaces=True)
