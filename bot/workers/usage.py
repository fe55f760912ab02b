"""Turns the running totals that a worker reports into what it has spent since it was last asked."""

from msgspec import Struct

from bot.models.messages import Usage


class Cost(Struct):
    amount: float
    currency: str = "USD"


class Tokens(Struct, rename="camel"):
    total_tokens: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def total(self) -> int:
        return self.total_tokens or (self.input_tokens or 0) + (self.output_tokens or 0)


class Totals(Struct):
    usd: float = 0
    tokens: int = 0


class Meter:
    def __init__(self) -> None:
        self.totals = Totals()  # the last that the session reported
        self.unknown = {"cost", "tokens"}
        self._new = Totals()
        self._has_token_totals = False

    def on_totals(self, cost: Cost | None, tokens: Tokens | None) -> None:
        """A total that falls has started again from nothing, as some do in a loaded session."""
        if cost and cost.currency.upper() == "USD":
            last = self.totals.usd if cost.amount >= self.totals.usd else 0
            self._new.usd += max(cost.amount - last, 0)
            self.totals.usd = cost.amount
            self.unknown.discard("cost")
        if tokens:
            before = self.totals.tokens if tokens.total >= self.totals.tokens else 0
            self._new.tokens += max(tokens.total - before, 0)
            self.totals.tokens, self._has_token_totals = tokens.total, True
            self.unknown.discard("tokens")

    def on_prompt(self, tokens: Tokens | None) -> None:
        """The tokens of one prompt, for an agent that reports no running total."""
        if tokens and not self._has_token_totals:
            self._new.tokens += max(tokens.total, 0)
            self.unknown.discard("tokens")

    def take(self) -> Usage:
        new, self._new = self._new, Totals()
        return Usage(input=new.tokens, usd=new.usd)
