"""/audit: lists who started, approved and changed what."""

from bot.commands import history, lookup
from bot.commands.records import Args, Caller, Result
from bot.errors import Refusal
from bot.markup import bold, escape, shorten


def listing(caller: Caller, args: Args) -> Result:
    store = caller.store
    found, pages = lookup.page_of(args, store.audit_log.newest, caller.scope, size=12)
    lines = [bold("Audit log")] if found else ["Nothing has been done yet."]
    for entry in found:
        when = history.shown_time(caller, entry.at)
        where = "" if entry.chat == caller.chat.id else f" · {store.chats.get(entry.chat).address}"
        archive = f" (its history: /audit show {entry.id})" if entry.archive else ""
        lines.append(escape(f"{when}{where} · {entry.name} {shorten(entry.did, 110)}{archive}"))
    return Result("\n".join(lines), found, pages=pages)


def archived(caller: Caller, args: Args) -> Result:
    entry = caller.store.audit_log.find(int(args.words["N"]))
    archive = entry.archive if entry and caller.scope in (None, entry.chat) else None
    if not (thread := caller.store.threads.find(archive)):
        raise Refusal("That entry of the audit log holds no history.", "/audit")
    return history.page(caller, args, thread)
