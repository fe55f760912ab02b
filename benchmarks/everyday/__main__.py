"""Gives the installed bot 20 everyday jobs, with any OpenAI-compatible server as its model.

python -m benchmarks.everyday --base-url http://127.0.0.1:11434/v1 --model qwen3:8b
"""

import argparse
import asyncio
import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.everyday import held_out, tuning
from benchmarks.everyday.person import FalseDone, Person
from benchmarks.harness import Keepat, print_table
from tests.rig import FakeModel, FakeTelegram

SETS = {"tuning": tuning.JOBS, "held-out": held_out.JOBS}
NEEDED = 0.8  # the share of jobs that must pass, for exit status 0
_PASSED_ON = re.compile(r"(?i)(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)")
# This is wider than the bot's own test for a claim, and is put only to a job that failed.
_CLAIM = re.compile(
    r"(?i)\b(done|set|scheduled|created|added|saved|written|wrote|updated|changed|moved|renamed"
    r"|deleted|removed|stopped|paused|resumed|cancell?ed|sent|fixed|noted|will remind"
    r"|['’]ll remind)\b"
)
_DENIAL = re.compile(r"(?i)\b(not|no|nothing|never|cannot|unable|failed)\b|n['’]t\b|\?")


async def run_job(job, folder: Path, model: dict, seconds: float, is_verbose: bool) -> str:
    """Each job has a new bot, at the same path, so that a server's prompt cache is of use."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    async with FakeTelegram() as telegram:
        bot = Keepat(folder, telegram, FakeModel(), model=model, notify=[])
        bot.env |= {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
        person = Person(bot)
        try:
            await bot.start()
            result = "pass" if await asyncio.wait_for(job(person), seconds) else "fail"
        except TimeoutError:
            result = "timed out"
        except FalseDone:
            result = "false done"
        finally:
            await bot.kill()
        sentences = re.split(r"(?<=[.!?])\s|\n", person.answer) if person.was_let_down() else []
        if result == "fail" and any(_CLAIM.search(s) and not _DENIAL.search(s) for s in sentences):
            result = "false claim"
        print(f"{job.__name__}: {result}", file=sys.stderr)
        if is_verbose or result != "pass":
            print(person.transcript(), file=sys.stderr, flush=True)
    return result


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True, help="its name; a key is read from $API_KEY")
    parser.add_argument("--minutes", type=float, default=15, help="the most for one job")
    parser.add_argument("--max-tokens", type=int, help="the longest reply")
    parser.add_argument("--verbose", action="store_true", help="show passed jobs' transcripts too")
    parser.add_argument("only", nargs="*", help=f"names of jobs, or of sets: {', '.join(SETS)}")
    options = parser.parse_args()
    chosen = [
        (name, job)
        for name, jobs in SETS.items()
        for job in jobs
        if not options.only or {name, job.__name__} & {*options.only}
    ]
    if not chosen:
        parser.error("no job or set has that name")
    model = {"name": options.model, "base_url": options.base_url, "max_tokens": options.max_tokens}
    model["api_key"] = os.environ.get("API_KEY", "")
    folder, rows = Path(tempfile.gettempdir(), f"keepat-everyday-{os.getuid()}"), []
    for name, job in chosen:
        began = time.monotonic()
        result = await run_job(job, folder, model, options.minutes * 60, options.verbose)
        rows.append((job.__name__, name, result, round(time.monotonic() - began)))
    shutil.rmtree(folder, ignore_errors=True)
    print_table(("Job", "Set", "Result", "Seconds"), rows)
    passed, dones, claims = (
        sum(row[2] == result for row in rows) for result in ("pass", "false done", "false claim")
    )
    print(f"{passed} of {len(rows)} passed; false “done”: {dones}; false claims: {claims}.")
    return int(passed < NEEDED * len(rows) or bool(dones or claims))


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
