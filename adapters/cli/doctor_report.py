"""The results of `keepat doctor` and `keepat service doctor`, and how they are printed."""

import textwrap
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from adapters.terminal.text import strip_controls

_MARKS = {"ok": "✓", "note": "–", "fail": "✗"}
_INDENT = " " * 12


class Finding(Struct, frozen=True):
    level: Literal["ok", "note", "fail"]
    subject: str
    detail: str
    remedy: str = ""


def report(findings: Iterable[Finding]) -> int:
    """Print each finding as it arrives, and return exit status 1 if any is a failure."""
    failed = False
    for finding in findings:
        body = textwrap.indent(f"{finding.detail}\n{finding.remedy}", _INDENT).strip()
        print(strip_controls(f"{_MARKS[finding.level]} {finding.subject:<9} {body}"), flush=True)
        failed |= finding.level == "fail"
    return int(failed)
