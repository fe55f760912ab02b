"""/audit: who started, approved and changed what."""

from bot.commands import history
from bot.commands.forms import Args, Caller, Result
from bot.commands.lookup import page_of
from bot.errors import Refusal
from bot.markup import bold, escape, shorten
from scheduler import format_time


def listing(caller: Caller, args: Args) -> Result:
    found, pages = page_of(
        args, lambda *page: caller.store.audit_log.newest(caller.scope, *page), 12
    )
    lines = [bold("Audit log")] if found else ["Nothing has been done yet."]
    for entry in found:
        when = format_time(entry.at // 60 * 60, caller.config.timezone, caller.store.now)
        where = (
            ""
            if entry.chat == caller.chat.id
            else f" · {caller.store.chats.get(entry.chat).address}"
        )
        archive = f" (its history: /audit show {entry.id})" if entry.archive else ""
        lines.append(escape(f"{when}{where} · {entry.name} {shorten(entry.did, 110)}{archive}"))
    return Result("\n".join(lines), found, pages=pages)


def archived(caller: Caller, args: Args) -> Result:
    store = caller.store
    entry = store.audit_log.find(int(args.words["N"]))
    thread = (
        store.threads.find(entry.archive) if entry and caller.scope in (None, entry.chat) else None
    )
    if not thread:
        raise Refusal("That entry of the audit log holds no history.", "/audit")
    return history.page(caller, args, thread)
