"""The demo's files and its scripted model, which sees only what a real model would."""

import asyncio
import itertools
import json
from pathlib import Path

from bot.config import ModelConfig
from bot.models.messages import Message, OnLost, OnText, Reply, Request, ToolCall, Usage, ignore

MODEL = ModelConfig(name="scripted-stand-in")
GOAL = "Give every recipe a title until ./check.sh passes"
PUBLISH_REQUEST = "Publish the recipes"
WATCH = "Tell me when the deploy is live"
STATUS_FILE = "deploy.txt"
DEPLOYED = "The deploy is live."
PUBLISHED, NOT_PUBLISHED = "Published both recipes.", "Then I leave them unpublished."

_PASSED = "all 2 recipes have a title"
_RECIPES = {"soup": "Simmer leeks and potatoes.\n", "bread": "Knead, rest, bake.\n"}
_CHECK = f"""\
#!/bin/sh
for recipe in recipes/*.md; do
  grep -q '^# ' "$recipe" || {{ echo "$recipe has no title"; exit 1; }}
done
echo "{_PASSED}"
"""


def create_files(workspace: Path) -> None:
    (workspace / "recipes").mkdir(parents=True)
    for name, method in _RECIPES.items():
        (workspace / "recipes" / f"{name}.md").write_text(method)
    (workspace / STATUS_FILE).write_text("building\n")
    (workspace / "check.sh").write_text(_CHECK)
    (workspace / "check.sh").chmod(0o755)


class ScriptedModel:
    """Implements `Models` with scripted replies."""

    def __init__(self, delay_seconds: float) -> None:
        self.calls = 0
        self._delay_seconds = delay_seconds
        self._ids = itertools.count(1)
        self._untitled = list(_RECIPES)

    def choose(self, name: str = "") -> ModelConfig:
        return MODEL

    def window(self, model: ModelConfig) -> int:
        return 100_000

    def price(self, model: ModelConfig, usage: Usage) -> float:
        return 0

    def priced(self, model: ModelConfig, usage: Usage) -> Usage:
        return usage

    async def complete(
        self,
        model: ModelConfig,
        request: Request,
        on_text: OnText = ignore,
        on_lost: OnLost = ignore,
    ) -> Reply:
        self.calls += 1
        await asyncio.sleep(self._delay_seconds)
        return Reply(self._answer(request), Usage(), MODEL.name)

    async def transcribe(self, name: str, audio: bytes) -> tuple[str, Usage]:
        return "", Usage()

    def _answer(self, request: Request) -> Message:
        tools = {tool.name for tool in request.tools}
        last_user = max(n for n, message in enumerate(request.messages) if message.role == "user")
        results = [m.text for m in request.messages[last_user:] if m.role == "tool"]
        if "verdict" in tools:
            return self._call("verdict", met=True, reason="Both have a title.", evidence=[_PASSED])
        if "finish_goal" in tools:
            return self._work_on_goal(results)
        if "watch" in tools:
            return self._watch(results)
        if not results:
            return self._call("shell", command="cp -r recipes ../site && ls ../site", outside=True)
        return Message("assistant", PUBLISHED if "soup.md" in results[0] else NOT_PUBLISHED)

    def _work_on_goal(self, results: list[str]) -> Message:
        """Give one recipe a title each turn, and claim success too early on the first."""
        if not results and self._untitled:
            name = self._untitled.pop(0)
            content = f"# {name.title()}\n\n{_RECIPES[name]}"
            return self._call("write_file", path=f"recipes/{name}.md", content=content)
        if len(results) == 1 and not self._untitled:
            return self._call("shell", command="./check.sh")
        summary = "Every recipe has a title."
        if len(results) < (2 if self._untitled else 3):
            return self._call("finish_goal", summary=summary, evidence=[_PASSED])
        return Message("assistant", summary)

    def _watch(self, results: list[str]) -> Message:
        if not results:
            return self._call("watch", command=f"cat {STATUS_FILE}")
        return Message("assistant", DEPLOYED if "live" in results[0] else "HEARTBEAT_OK")

    def _call(self, tool: str, **arguments: object) -> Message:
        call = ToolCall(f"call_{next(self._ids)}", tool, json.dumps(arguments))
        return Message("assistant", "", (call,))
