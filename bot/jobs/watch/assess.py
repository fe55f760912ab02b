"""Decides what a look's finding means: whether it is news, and the probe's next state."""

from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from bot.authority import Need
from bot.jobs.watch.look import Finding
from bot.readings import Offer, Trouble
from bot.store import Condition, Health, History, Probe, ProbeState, Store

# Failed looks in a row before the chat is told, and good ones before it is told of the recovery.
FAILURES_TO_TELL = {Trouble.DOWN: 1, Trouble.BLIND: 1, Trouble.PASSING: 3}
SUCCESSES_TO_TELL = {Trouble.DOWN: 1, Trouble.BLIND: 2, Trouble.PASSING: 1}
STEADY_LOOKS = 3  # after a relapse it takes this many, so that a site that flaps is one outage
RESTLESS_LOOKS = 3  # in a row at which a part has changed, before it is offered to be ignored
HISTORY_SIZE = 100


class Notice(Enum):
    FAILING = auto()
    RECOVERED = auto()


class Assessment(Struct, frozen=True):
    probe: Probe
    finding: Finding
    state: ProbeState  # the probe's next
    has_changed: bool = False  # in a way that the job is to hear of
    notice: Notice | None = None
    to_ignore: dict[str, str] = {}  # by pattern, the parts that the chat is to be offered

    @property
    def is_outage_news(self) -> bool:
        """The site has gone down or come back."""
        health = self.state.health if self.notice is Notice.FAILING else self.probe.state.health
        return bool(self.notice) and health.told is Trouble.DOWN

    @property
    def is_quiet(self) -> bool:
        return not (self.has_changed or self.notice)

    @property
    def newly_approved(self) -> list[Need]:
        return [each for each in self.finding.approved if each not in self.probe.rules.approved]

    @property
    def is_as_before(self) -> bool:
        """There is nothing to tell, and nothing to keep but a new snapshot if the look has one."""
        return self.is_quiet and self.state == self.probe.state and not self.newly_approved


def assess(probe: Probe, finding: Finding, now: float) -> Assessment:
    state = probe.state
    if finding.revision != probe.revision:  # another look has been acted on since this one began
        return Assessment(probe, Finding(), state)
    if finding.trouble:
        health, notice = _after_failure(state.health, finding.trouble, finding.problem, now)
        return Assessment(probe, finding, replace(state, health=health), notice=notice)
    health, notice = _after_success(state.health)
    has_changed, side = bool(finding.change or finding.former_offer), state.side
    if (condition := probe.rules.condition) and finding.offer:
        side = side_of(condition, finding.offer, side)
        has_changed = side not in (0, state.side)
    parts = finding.change.parts if finding.change and not condition else {}
    restless = {pattern: state.restless.get(pattern, 0) + 1 for pattern in parts}
    ripe = [
        each for each in parts if restless[each] >= RESTLESS_LOOKS and each not in state.offered
    ]
    state = ProbeState(finding.version, health, side, restless, (*state.offered, *ripe)[-50:])
    to_ignore = {pattern: parts[pattern] for pattern in ripe}
    return Assessment(probe, finding, state, has_changed, notice, to_ignore)


def side_of(condition: Condition, offer: Offer, before: int = 0) -> int:
    """0 if the condition is false; else -1 if the number is below its line, and 1 otherwise."""
    if condition.in_stock not in (None, offer.in_stock):
        return 0
    if condition.below is None and condition.above is None:
        return 1
    if offer.number is None:
        return before
    if condition.below is not None and offer.number < condition.below:
        return -1
    return int(condition.above is not None and offer.number > condition.above)


def _after_failure(
    health: Health, trouble: Trouble, problem: str, now: float
) -> tuple[Health, Notice | None]:
    since = health.since or now
    health = replace(
        health, problem=problem, since=since, failures=health.failures + 1, successes=0
    )
    is_known = health.told is Trouble.DOWN or (health.told and trouble is not Trouble.DOWN)
    if is_known or health.failures < FAILURES_TO_TELL[trouble]:
        return health, None
    return replace(health, told=trouble), Notice.FAILING


def _after_success(health: Health) -> tuple[Health, Notice | None]:
    if not health.told:
        return Health(wary=max(health.wary - 1, 0)), None
    if health.successes + 1 >= (STEADY_LOOKS if health.wary else SUCCESSES_TO_TELL[health.told]):
        return Health(wary=STEADY_LOOKS), Notice.RECOVERED
    return replace(health, failures=0, successes=health.successes + 1), None


def save(store: Store, assessed: Assessment) -> None:
    """Move the probe on to what the look found. If that is nothing, the write is deferred."""
    probe, finding = assessed.probe, assessed.finding
    probe.state, approved = assessed.state, assessed.newly_approved
    if assessed.is_quiet and finding.snapshot is None and not approved:
        store.probes.save_later(probe)
        return
    probe.rules = replace(probe.rules, approved=(*probe.rules.approved, *approved))
    if finding.snapshot is not None:
        probe.snapshot = finding.snapshot
        probe.history = extended(probe.history, finding.offer)
    probe.revision += 1
    store.probes.save(probe)
    store.snapshots.keep_only(probe)


def extended(history: History, offer: Offer) -> History:
    """A number in another currency begins a new history."""
    if (number := offer.number) is None:
        return history
    if not history.values or history.currency != offer.currency:
        return History((number,), offer.currency, number, number)
    values = history.values if history.values[-1] == number else (*history.values, number)
    lowest, highest = min(history.lowest, number), max(history.highest, number)
    return replace(history, values=values[-HISTORY_SIZE:], lowest=lowest, highest=highest)
