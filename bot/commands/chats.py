"""A chat's own settings, its grants and its audit log."""

import msgspec

from bot.access import require_rank
from bot.authority import Authority, Rank
from bot.chat import Button
from bot.chat_settings import DEFAULT_AGENT, authority_of, model_of, workspace_of
from bot.commands import history, job_options, values
from bot.commands.forms import Args, Caller, Result
from bot.commands.lookup import page_of
from bot.engine.questions import describe_grant
from bot.errors import Refusal
from bot.jobs.inner.loops import declare_loops
from bot.markup import bold, code, escape, shorten
from bot.store.questions import Invocation
from scheduler import format_time

_MEANS = {
    Authority.READ_ONLY: "it reads, and asks before it writes",
    Authority.SAFE: "it writes in the workspace, and asks for the network or anything outside",
    Authority.YOLO: "it does all that you can, with no sandbox, and never asks",
}


def _change(caller: Caller, name: str, value: object) -> None:
    require_rank(caller.origin, Rank.OWNER, "change settings")
    setattr(caller.chat, name, value)
    caller.desk.store.chats.save(caller.chat)
    caller.audit(f"set the chat's {name} to {value or 'the default'}")


def authority(caller: Caller, args: Args) -> Result:
    if args.text:
        _change(caller, "authority", values.authority(caller, args.text))
    level = authority_of(caller.desk, caller.chat)
    return Result(f"This chat's authority is {bold(level)}: {_MEANS[level]}.", {"authority": level})


def model(caller: Caller, args: Args) -> Result:
    desk, typed = caller.desk, args.words.get("NAME", "")
    job_options.require_model(caller)
    if typed:
        _change(caller, "model", "" if typed.lower() == "default" else typed)
    name = desk.models.choose(model_of(desk, caller.chat)).name
    listed = list(dict.fromkeys(each.name for each in desk.config.models))
    lines = [f"This chat uses {code(name)}."]
    if name not in listed:
        lines.append("It is not in the config, so the default model's provider is asked for it.")
    if others := [code(each) for each in listed if each != name]:
        lines.append(f"In the config: {', '.join(others)}. /model default goes back to the first.")
    return Result("\n".join(lines), {"model": name, "configured": listed})


def agent(caller: Caller, args: Args) -> Result:
    if "NAME" in args.words:
        try:
            name = job_options.agent_named(caller, args.words["NAME"])
        except Refusal as error:
            raise Refusal(error.cause, "/agent assistant") from None
        _change(caller, "agent", name)
        declare_loops(caller.desk)
    agents, bound = caller.desk.config.agents, caller.chat.agent or DEFAULT_AGENT
    about = {DEFAULT_AGENT: ""} | {
        name: shorten(each.instructions, 80) for name, each in agents.items()
    }
    lines = [
        f"{'▸' if name == bound else '•'} {bold(name)}{text and ' · '}{escape(text)}"
        for name, text in about.items()
    ]
    return Result(
        "\n".join([f"This chat's agent is {bold(bound)}.", *lines]),
        {"agent": bound, "agents": list(about)},
    )


def workspace(caller: Caller, args: Args) -> Result:
    if args.text:
        is_reset = args.text.lower() == "default"
        _change(
            caller, "workspace", "" if is_reset else str(values.folder(caller, args, args.text))
        )
    path = str(workspace_of(caller.desk, caller.chat))
    return Result(f"This chat works in {code(path)}.", {"workspace": path})


def grants(caller: Caller, args: Args) -> Result:
    store = caller.desk.store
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
    store, word = caller.desk.store, args.words["GRANT"].lower().removeprefix("#")
    found = [
        row for row in store.grants.in_chat(caller.chat.id, -1, 0) if word in ("all", str(row.id))
    ]
    if not found:
        raise Refusal(f"This chat has no grant {shorten(word, 20)}.", "/grants")
    for row in found:
        store.grants.remove(row)
        caller.audit(f"revoked a grant: {row.what.kind} {row.what.subject}")
    what = describe_grant(found[0].what, whole=True) if len(found) == 1 else f"{len(found)} grants"
    left = grants(caller, Args(Invocation("/grants"), "grants"))
    return msgspec.structs.replace(left, text=f"Revoked {what}.\n\n{left.text}", replaces=True)


def audit(caller: Caller, args: Args) -> Result:
    desk = caller.desk
    found, pages = page_of(args, lambda *page: desk.store.audit.newest(caller.scope, *page), 12)
    lines = [bold("Audit log")] if found else ["Nothing has been done yet."]
    for action in found:
        when = format_time(action.at // 60 * 60, desk.config.timezone, desk.now)
        where = (
            ""
            if action.chat == caller.chat.id
            else f" · {desk.store.chats.get(action.chat).address}"
        )
        archive = f" (its history: /audit show {action.id})" if action.archive else ""
        lines.append(escape(f"{when}{where} · {action.name} {shorten(action.did, 110)}{archive}"))
    return Result("\n".join(lines), found, pages=pages)


def archived(caller: Caller, args: Args) -> Result:
    store = caller.desk.store
    action = store.audit.find(int(args.words["N"]))
    thread = (
        store.threads.find(action.archive)
        if action and caller.scope in (None, action.chat)
        else None
    )
    if not thread:
        raise Refusal("That entry of the audit log holds no history.", "/audit")
    return history.page(caller, args, thread)
