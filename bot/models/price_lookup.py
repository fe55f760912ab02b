"""A program that prints a model's prices and window, so the bot never holds the price list."""

import json
import sys
from typing import Any

from genai_prices import Usage, calc_price
from genai_prices.types import TieredPrices


def look_up(name: str, base_url: str) -> dict[str, Any]:
    """The price at that address, or else the model maker's, which a gateway passes on."""
    for model, address in ((name, base_url), (name.rpartition("/")[2], None)):
        try:
            found = calc_price(Usage(), model, provider_api_url=address)
        except LookupError:
            continue
        kinds = ("input", "output", "cache_read", "cache_write")
        prices = [getattr(found.model_price, f"{kind}_mtok", None) for kind in kinds]
        starts = {t.start for p in prices if isinstance(p, TieredPrices) for t in p.tiers}
        tiers = [[start, *(_rate(p, start) for p in prices)] for start in sorted({0, *starts})]
        return {"tiers": tiers if prices[0] else [], "window": found.model.context_window}
    return {}


def _rate(price: Any, start: int) -> float | None:
    if isinstance(price, TieredPrices):
        price = [price.base, *(tier.price for tier in price.tiers if tier.start <= start)][-1]
    return None if price is None else float(price)


if __name__ == "__main__":
    print(json.dumps(look_up(*json.load(sys.stdin))))
