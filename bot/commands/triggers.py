"""/trigger: sets which events wake which loops."""

from collections.abc import Iterator
from typing import Any

import msgspec
lazy import jmespath

from bot.commands import lookup, values
from bot.commands.options import OPTIONS
from bot.commands.records import Args, Caller, Result
from bot.engine.events import EVENTS, Event, fire
from bot.engine.queue import require_room
from bot.errors import Refusal
from bot.markup import bold, code, escape, shorten
from bot.store import Job, Trigger
from scheduler import format_duration, parse_duration

EXAMPLE = "/trigger add file_change --loop triage --match '*.md'"
TRIGGER_LIMIT = 64  # in one chat


def _event_type(typed: str) -> str:
    with values.example_on_error(EXAMPLE):
        return values.one_of(*EVENTS)(typed.lower().replace("-", "_").replace("webhook", "inbox"))


def _chat_triggers(caller: Caller) -> list[Trigger]:
    triggers = caller.store.triggers
    return [trigger for event in EVENTS for trigger in triggers.listening(event, caller.chat.id)]


def _target_loop(caller: Caller, args: Args, example: str = EXAMPLE) -> Job:
    if "loop" in args:
        loop: Job | None = lookup.live_job(caller, args.value("loop"), "loop")
    else:
        loop = caller.store.jobs.find(caller.thread.job)
    if not loop or loop.chat != caller.chat.id:
        raise Refusal("Name one of this chat's loops with --loop, or select it first.", example)
    caller.require_job(loop)
    return loop


def _find_triggers(caller: Caller, args: Args, *, by_loop: bool = True) -> list[Trigger]:
    """Find the trigger with the given number, or all of the given type."""
    word = args.words["TRIGGER"].removeprefix("#")
    if word.isdecimal():
        found = [trigger for trigger in _chat_triggers(caller) if str(trigger.id) == word]
    else:
        found = caller.store.triggers.listening(_event_type(word), caller.chat.id)
    if by_loop and "loop" in args:
        loop = lookup.live_job(caller, args.value("loop"), "loop")
        found = [trigger for trigger in found if trigger.job == loop.id]
    if not found:
        raise Refusal(f"This chat has no trigger {word[:40]}.", "/triggers")
    return found


def _line(caller: Caller, trigger: Trigger) -> str:
    parts = (
        f"#{trigger.id} {trigger.event} → {caller.store.jobs.get(trigger.job).name}",
        trigger.match and f"match {trigger.match}",
        trigger.condition and f"where {trigger.condition}",
        trigger.debounce and f"debounce {format_duration(trigger.debounce)}",
        trigger.batch and f"batch {format_duration(trigger.batch)}",
        "on" if trigger.enabled else "off",
    )
    return " · ".join(part for part in parts if part and isinstance(part, str))


def _report(caller: Caller, verb: str, triggers: list[Trigger], note: str = "") -> Result:
    lines = [_line(caller, trigger) for trigger in triggers]
    caller.audit(f"{verb} trigger {'; '.join(lines)}")
    text = "\n".join(f"{verb.capitalize()}: {escape(line)}" for line in lines)
    return Result(text + note, triggers, preview=text)


def _configure(caller: Caller, args: Args, trigger: Trigger) -> None:
    if trigger.event == "inbox":  # webhooks belong to no chat
        caller.require_owner("connect a webhook")
    if "debounce" in args and "batch" in args:
        raise Refusal("Give --debounce or --batch, not both.", f"{EXAMPLE} --batch 30s")
    if "debounce" in args:
        trigger.debounce, trigger.batch = values.option(args, "debounce", parse_duration), 0
    if "batch" in args:
        trigger.debounce, trigger.batch = 0, values.option(args, "batch", parse_duration)
    if "match" in args:
        trigger.match = args.value("match").removeprefix("./")
    if "where" in args:
        trigger.condition = _condition(trigger.event, args.value("where").strip())


def _condition(event: str, typed: str) -> str:
    example = f"--where {OPTIONS['where'].value}"
    if typed.lower() in ("", "none"):
        return ""
    if event in ("file_change", "startup"):
        raise Refusal(f"A {event} event has no fields for --where.", EXAMPLE)
    try:
        tree = jmespath.compile(typed).parsed
        jmespath.search(typed, {})
    except jmespath.exceptions.JMESPathTypeError, TypeError:
        pass  # it may fit a real event
    except ValueError, RecursionError:
        cause = f"--where: “{shorten(typed, 200)}” is not a JMESPath."
        how = "Put it all in quotes, with text in 'single quotes' and numbers in `backticks`."
        raise Refusal(f"{cause} {how}", example) from None
    if name := next(_compared_names(tree), None):
        cause = f"--where compares with a field named {name}, and would never match."
        raise Refusal(f"{cause} Write '{name}' for text, `{name}` for JSON, or @.{name}.", example)
    return typed


def _compared_names(node: Any) -> Iterator[str]:
    """In JMESPath, `state == "failed"` and `state == failed` both name a field on the right."""
    if isinstance(node, dict):
        if node["type"] == "comparator" and all(it["type"] != "literal" for it in node["children"]):
            yield from (it["value"] for it in node["children"][1:] if it["type"] == "field")
        for child in node["children"]:
            yield from _compared_names(child)


def _identity(trigger: Trigger) -> tuple[object, ...]:
    return trigger.job, trigger.event, trigger.match, trigger.condition


def add(caller: Caller, args: Args) -> Result:
    event = _event_type(args.words["TYPE"])
    trigger = Trigger(job=_target_loop(caller, args).id, chat=caller.chat.id, event=event)
    _configure(caller, args, trigger)
    others = _chat_triggers(caller)
    if len(others) >= TRIGGER_LIMIT:
        raise Refusal(f"A chat can have {TRIGGER_LIMIT} triggers.", "/trigger rm 1")
    for other in others:
        if _identity(other) == _identity(trigger):
            example = f"/trigger edit {other.id} --batch 30s"
            raise Refusal(f"That is trigger #{other.id} already.", example)
    note = ""
    if event == "inbox":
        listen, name = caller.config.webhooks.listen, trigger.match or "NAME"
        off = "Webhooks are off: set webhooks.listen and webhooks.secret in config.yaml."
        wide = "" if trigger.match else ", with any name; --match narrows that"
        note = f"\nSend to {code(f'http://{listen}/hooks/{name}')}{wide}" if listen else f"\n{off}"
    return _report(caller, "added", [caller.store.triggers.add(trigger)], note)


def edit(caller: Caller, args: Args) -> Result:
    triggers = _find_triggers(caller, args, by_loop=False)
    if len(triggers) > 1:
        example = f"/trigger edit {triggers[0].id} --batch 30s"
        raise Refusal("There are several of that type. Give its number.", example)
    trigger, store = triggers[0], caller.store
    caller.require_job(store.jobs.get(trigger.job))
    if "loop" in args:
        trigger.job = _target_loop(caller, args).id
    _configure(caller, args, trigger)
    store.triggers.save(trigger)
    return _report(caller, "changed", triggers)


def switch(caller: Caller, args: Args, *, on: bool) -> Result:
    store, triggers = caller.store, _find_triggers(caller, args)
    for trigger in triggers:
        if on:
            caller.require_job(store.jobs.get(trigger.job))
        trigger.enabled = on
        store.triggers.save(trigger)
    return _report(caller, "switched", triggers)


def remove(caller: Caller, args: Args) -> Result:
    store, triggers = caller.store, _find_triggers(caller, args)
    for trigger in triggers:
        caller.require_job(store.jobs.get(trigger.job))
        store.triggers.remove(trigger)
    return _report(caller, "removed", triggers)


def listing(caller: Caller, args: Args) -> Result:
    triggers = _chat_triggers(caller)
    used = {trigger.event for trigger in triggers}
    lines = [bold("Triggers"), *(escape(_line(caller, trigger)) for trigger in triggers)]
    if unused := [event for event in EVENTS if event not in used]:
        lines += [f"Waking nothing: {escape(', '.join(unused))}", f"Add one: {code(EXAMPLE)}"]
    return Result("\n".join(lines), triggers)


def fire_event(caller: Caller, args: Args) -> Result:
    store, event = caller.store, _event_type(args.words["TYPE"])
    example = f'/trigger {event} --loop NAME {{"text": "hello"}}'
    loop = _target_loop(caller, args, example)
    readings = (args.text or "{}", args.text.translate(str.maketrans("“”„", '"""')))
    data = next(filter(_is_json, readings), None)
    if data is None:
        raise Refusal("The event's data is not JSON.", example)
    require_room(store, store.threads.get(loop.thread))
    fire(store, Trigger(job=loop.id, chat=loop.chat), loop, Event(event, "", data, caller.origin))
    text = f"Fired {code(event)} into {bold(loop.name)}."
    return Result(text, {"event": event, "loop": loop.name})


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text)
    except msgspec.DecodeError, RecursionError:
        return False
    return True
