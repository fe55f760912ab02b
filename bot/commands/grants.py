"""/grants: lists and revokes what was allowed for good."""

from msgspec.structs import replace

from bot.chat import Button
from bot.commands.lookup import page_of
from bot.commands.records import Args, Caller, Result
from bot.engine.question_cards import describe_grant
from bot.errors import Refusal
from bot.markup import bold, escape, shorten
from bot.store import Invocation


def listing(caller: Caller, args: Args) -> Result:
    store = caller.store
    found, pages = page_of(args, store.grants.in_chat, caller.chat.id)
    lines, data = [], []
    for row in found:
        holder, grant = store.jobs.get(row.job).name if row.job else "this chat", row.what
        what = describe_grant(grant, whole=True)
        lines.append(f"\\#{row.id} {bold(holder)}: {what} · by {escape(row.given_by)}")
        data.append({"id": row.id, "holder": holder, "kind": grant.kind, "subject": grant.subject})
    buttons = tuple(Button(f"Revoke #{row.id}", f"/grants revoke {row.id}") for row in found[:10])
    return Result("\n".join(lines) or "This chat has no grants.", data, buttons, pages)


def revoke(caller: Caller, args: Args) -> Result:
    store, word = caller.store, args.words["GRANT"].lower().removeprefix("#")
    in_chat = store.grants.in_chat(caller.chat.id, -1, 0)
    found = [row for row in in_chat if word in ("all", str(row.id))]
    if not found:
        raise Refusal(f"This chat has no grant {shorten(word, 20)}.", "/grants")
    for row in found:
        store.grants.remove(row)
        caller.audit(f"revoked a grant: {row.what.kind} {row.what.subject}")
    what = describe_grant(found[0].what, whole=True) if len(found) == 1 else f"{len(found)} grants"
    left = listing(caller, Args(Invocation("/grants"), "grants"))
    return replace(left, text=f"Revoked {what}.\n\n{left.text}", replaces_message=True)
