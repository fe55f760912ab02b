"""The words in which a look's finding is told, to the chat and to the model."""

from msgspec.structs import replace

from bot.addresses import is_url
from bot.engine import questions
from bot.engine.context import RunContext
from bot.jobs.describe import roughly
from bot.jobs.probe_card import name_of, without_login
from bot.jobs.watch.assess import Assessment, Notice
from bot.jobs.watch.compare import Change
from bot.markup import block, bold, clip, code, count, escape, plain, shorten, tagged
from bot.readings import Aspect, Content, Trouble
from bot.store import Choice, Invocation, Probe, Question, Store

MODEL_SIZE, SHOWN_SIZE = 4000, 1000  # characters of a probe's content
ITEMS_SHOWN, LINES_SHOWN = 3, 25


def _source(probe: Probe) -> str:
    """An address is left as plain text, which a platform makes a link."""
    if not is_url(probe.target) or len(probe.target) > 500:
        return code(name_of(probe))
    return escape(without_login(probe.target)) + (probe.selector and f" → {code(probe.selector)}")


def content_of(store: Store, assessed: Assessment) -> Content | None:
    return store.snapshots.content_of(assessed.finding.snapshot or assessed.probe.snapshot)


def news(assessed: Assessment) -> str:
    probe, finding = assessed.probe, assessed.finding
    was = f" (was {escape(str(finding.former_offer))})" if finding.former_offer else ""
    offer = f"{bold(str(finding.offer))}{was}"
    if condition := probe.rules.condition:
        lines = {-1: {"above": None}, 1: {"below": None}}[assessed.state.side]
        met = replace(condition, **lines).describe(finding.offer.currency)
        met = "back in stock" if met == "in stock" else f"now {met}"
        end = "." if finding.offer.number is None else f": {offer}"
        return f"🔔 It is {escape(met)}{end}\n{_source(probe)}"
    if probe.view.aspect is not Aspect.TEXT or not finding.change:
        return f"Now {offer}\n{_source(probe)}"
    if finding.change.items:
        return _items(finding.change)
    price = f"Now {offer}\n" if was and not probe.selector and is_url(probe.target) else ""
    return f"{price}{_source(probe)} changed:\n{block(finding.change.diff, 'diff')}"


def _items(change: Change) -> str:
    entries = []
    for each in change.items:
        title = escape(shorten(each.item.title or each.item.text, 200))
        lines = (
            f"{'✏️ Edited:' if each.diff else '•'} {title}",
            escape(each.item.link[:1000])
            or (each.item.title and escape(shorten(each.item.text, 200))),
            each.diff and block(each.diff, "diff"),
        )
        entries.append("\n".join(filter(None, lines)))
    return "\n".join([*entries, *[f"… and {change.unlisted:,} more"] * bool(change.unlisted)])


def problem_of(assessed: Assessment) -> str:
    """As plain text that names the probe once."""
    probe, problem = assessed.probe, assessed.finding.problem
    return without_login(problem if probe.target in problem else f"{name_of(probe)}: {problem}")


def failure(assessed: Assessment) -> str:
    return f"⚠️ {escape(problem_of(assessed))}"


def sight(store: Store, assessed: Assessment) -> str:
    """What a probe shows now, and what the chat will hear of."""
    probe, side = assessed.probe, assessed.state.side
    content = content_of(store, assessed) or Content("")
    source, offer = _source(probe), content.offer
    if content.is_missing:
        return f"👁 {source} is not there ({content.text}). You will hear when it is."
    if condition := probe.rules.condition:
        wanted = escape(condition.describe(offer.currency))
        plan = f"You will hear when it is {wanted}."
        plan = (
            f"🔔 It is already {wanted}. You will hear the next time that happens."
            if side
            else plan
        )
        return f"👁 {source} shows {bold(str(offer))}\n{plan}"
    if probe.view.aspect is not Aspect.TEXT:
        return f"👁 {source} shows {bold(str(offer))}\nYou will hear when that changes."
    if content.items is not None:
        titles = (shorten(item.title or item.text, 100) for item in content.items[:ITEMS_SHOWN])
        listed = "".join(f"\n• {escape(title)}" for title in titles)
        return (
            f"👁 {source} lists {count(len(content.items), 'item')}. You will hear of new "
            f"ones.{listed}"
        )
    price = (
        f" {bold(str(offer))}, and" if offer and content.is_markup and not probe.selector else ""
    )
    price += " an error, which it will watch as it is" if assessed.finding.is_error else ""
    return f"👁 {source} shows{price}:\n{block(_sample(content.text) or '(nothing)')}"


def _sample(text: str) -> str:
    """A long page begins with its menus, so after its first lines come its first sentences."""
    if len(text) <= SHOWN_SIZE and text.count("\n") < LINES_SHOWN:
        return text
    lines = text[:50_000].splitlines()
    sentences = [line for line in lines[3:] if len(line) >= 60][:4]
    shown = [*lines[:3], "…", *sentences] if len(sentences) > 1 else lines[:12]
    size = f"[… it watches all {len(text):,} characters]"
    return "\n".join([*(shorten(line, 160) for line in shown), size])


def for_model(store: Store, assessed: Assessment) -> str:
    finding, content = assessed.finding, content_of(store, assessed)
    if finding.trouble:
        state = "It is down" if finding.trouble is Trouble.DOWN else "It cannot be read"
        lines = [f"{state}: {finding.problem}"]
    else:
        lines = [f"Now:\n{clip(content.text if content else '', MODEL_SIZE)}"]
    if assessed.has_changed:
        is_diff = finding.change and finding.change.diff and not finding.former_offer
        told = finding.change.diff if is_diff and finding.change else plain(news(assessed))
        lines.insert(0, f"Changed:\n{clip(told, MODEL_SIZE)}")
    if assessed.notice is Notice.RECOVERED:
        was = assessed.probe.state.health.problem
        lines.insert(0, f"It is back up{_after(store, assessed)}. The last failure was: {was}")
    return tagged({"probe": without_login("\n".join([name_of(assessed.probe), *lines]))})


def post_notice(ctx: RunContext, assessed: Assessment) -> None:
    title, probe = ctx.job.title, assessed.probe
    problem = problem_of(assessed)
    if assessed.notice is Notice.RECOVERED:
        state = "is back up" if assessed.is_outage_news else "can be read again"
        ctx.post(f"✅ {bold(title)}: {_source(probe)} {state}{_after(ctx.store, assessed)}.")
    elif assessed.is_outage_news:
        what = "the site" if is_url(probe.target) else "what it checks"
        ctx.warn(f"{title}: {what} is down. You will hear when it is back.\n{problem}")
    elif assessed.notice:
        ctx.warn(f"{title} cannot see, so it may miss changes.\n{problem}")


def _after(store: Store, assessed: Assessment) -> str:
    since = assessed.probe.state.health.since
    return f", after {roughly(store.now - since)}" if since else ""


def offer_to_ignore(ctx: RunContext, assessed: Assessment) -> None:
    job, parts = ctx.job, assessed.to_ignore
    options = {"ignore": [f"/{pattern}/" for pattern in parts], "yes": [""]}
    choice = Choice("Ignore this part", Invocation(f"/{job.kind} edit {job.ref}", options))
    shown = block("\n".join(parts.values()))
    text = f"🔁 {bold(job.title)}: this changes at every look.\n{shown}"
    card = Question(kind="offer", chat=job.chat, job=job.id, text=text, choices=(choice,))
    questions.put(ctx.store, card)
