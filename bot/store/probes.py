"""The tables of probes, and of the snapshots of what they have read."""

from collections.abc import Callable

from msgspec import Struct

from bot.authority import Need
from bot.readings import Aspect, Content, Trouble, Version, View, format_amount
from bot.store.database import Database
from bot.store.deferred import DeferringTable
from bot.store.table import Row, Table


class Condition(Struct, frozen=True, omit_defaults=True):
    """If any part is set, a change is news only when this becomes true."""

    below: float | None = None
    above: float | None = None
    in_stock: bool | None = None

    def __bool__(self) -> bool:
        return self != Condition()

    def describe(self, currency: str = "") -> str:
        lines = {"under": self.below, "over": self.above}.items()
        limits = [f"{word} {format_amount(at, currency)}" for word, at in lines if at is not None]
        stock = {True: "in stock", False: "out of stock", None: ""}[self.in_stock]
        return " and ".join(filter(None, (" or ".join(limits), stock)))


class ProbeRules(Struct, frozen=True, omit_defaults=True):
    ignore: tuple[str, ...] = ()
    price_only: bool = False
    condition: Condition = Condition()
    headers: dict[str, str] = {}  # their values are secrets
    from_link: bool = False  # a prompt began with it, and the agent may pin a part in its place
    outside: bool = False  # as in the shell tool
    network: bool = False
    approved: tuple[Need, ...] = ()  # for each of its looks


class Health(Struct, frozen=True, omit_defaults=True):
    told: Trouble | None = None  # the trouble that the chat knows of
    problem: str = ""  # of the latest look that failed
    since: float = 0  # when the first of the failures was
    failures: int = 0  # in a row
    successes: int = 0  # in a row, since the chat was told
    wary: int = 0  # good looks to go until a failure no longer counts as a relapse


class ProbeState(Struct, frozen=True, omit_defaults=True):
    version: Version = Version()  # of a page that reads as the snapshot does
    health: Health = Health()
    side: int = 0  # -1 or 1 while the condition is true, by the line that was crossed
    restless: dict[str, int] = {}  # by a part's pattern: the looks in a row at which it has changed
    offered: tuple[str, ...] = ()  # the patterns that the chat was offered to ignore


class History(Struct, frozen=True, omit_defaults=True):
    """The values that a price or other number has had."""

    values: tuple[float, ...] = ()  # the latest, without repeats
    currency: str = ""
    lowest: float = 0
    highest: float = 0


class Probe(Row, kw_only=True):
    job: int
    target: str
    selector: str = ""
    by_person: bool = False
    rules: ProbeRules = ProbeRules()
    snapshot: int | None = None  # what a look is compared with
    revision: int = 0  # counts the writes that make an earlier look's finding stale
    state: ProbeState = ProbeState()
    history: History = History()

    @property
    def view(self) -> View:
        rules, aspect = self.rules, Aspect.TEXT
        if rules.condition.in_stock is not None:
            aspect = Aspect.STOCK
        elif rules.condition or rules.price_only:
            aspect = Aspect.PRICE
        return View(self.selector, rules.ignore, aspect)

    @property
    def terms(self) -> list[str]:
        """Its rules in words, with no secret."""
        rules = self.rules
        terms = (
            rules.condition and f"when {rules.condition.describe(self.history.currency)}",
            rules.price_only and not rules.condition and "price and stock only",
            *(f"ignoring {each}" for each in rules.ignore),
            rules.headers and f"sends {', '.join(rules.headers)}",
            "outside the sandbox" if rules.outside else rules.network and "with the network",
        )
        return [term for term in terms if term and isinstance(term, str)]


class Snapshot(Row, kw_only=True):
    probe: int
    content: Content


class Probes(DeferringTable[Probe]):
    def __init__(self, db: Database) -> None:
        super().__init__(db)
        # Ends a job's look that is in flight, and says whether there was one. The lane sets it.
        self.stop_look: Callable[[int], bool] = lambda _: False

    def of(self, job: int) -> list[Probe]:
        return self._all("job = ? ORDER BY id", job)

    def any_of(self, job: int) -> bool:
        return self._count("job = ?", job) > 0


class Snapshots(Table[Snapshot]):
    def content_of(self, number: int | None) -> Content | None:
        snapshot = self.readable(number)
        return snapshot.content if snapshot else None

    def keep_only(self, probe: Probe) -> None:
        sql = "DELETE FROM snapshots WHERE probe = ? AND id IS NOT ?"
        self.db.execute(sql, (probe.id, probe.snapshot))
