"""Groups of command options, from which each kind of job lists those that it accepts."""

SCHEDULE = ("every", "cron", "at")
RIGHTS = ("authority", "network", "allow", "workspace")
MODEL = ("model", "worker", "agent", "tools")
PROBE = ("probe", "select", "ignore", "header", "below", "above", "stock", "price")
LIMITS = ("max-runs", "until", "max-cost", "max-tokens")
LOOP = ("name", *SCHEDULE, "tz", *LIMITS, *RIGHTS, *MODEL, *PROBE, "active")
TASK = (*LOOP, "own", "quiet", "notify", "jitter", "catch-up")


def without(options: tuple[str, ...], *removed: str) -> tuple[str, ...]:
    return tuple(option for option in options if option not in removed)
