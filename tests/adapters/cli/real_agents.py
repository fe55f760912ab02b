"""Points each of the four real coding agents at a stand-in for its model, and names its tools."""

import json
from dataclasses import dataclass

from tests.rig import FakeModel, Reply, call
from tests.rig.anthropic import FakeAnthropic
from tests.rig.gemini import FakeGemini
from tests.rig.responses import FakeResponses, ResponsesRequest


class CodexRequest(ResponsesRequest):
    @property
    def tools(self):
        """Codex groups an MCP server's tools under a namespace."""
        groups = self.body.get("tools") or []
        return [each.get("name", "") for group in groups for each in group.get("tools", [group])]


class CodexModel(FakeResponses):
    view = CodexRequest

    def _render(self, request, reply):
        response = super()._render(request, reply)
        response.text = response.text.replace(
            '"name": "mcp__keepat.', '"namespace": "mcp__keepat", "name": "'
        )
        return response


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def claude(url, home):
    write(home / ".claude.json", "{}")
    return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "stand-in"}


def codex(url, home):
    provider = f'name = "rig"\nbase_url = "{url}/v1"\nwire_api = "responses"\n'
    write(
        home / ".codex/config.toml",
        f'model = "scripted"\nmodel_provider = "rig"\n[model_providers.rig]\n{provider}',
    )
    return {}


def opencode(url, home):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1"},
        "models": {"scripted": {}},
    }
    write(
        home / ".config/opencode/opencode.json",
        json.dumps({"model": "rig/scripted", "provider": {"rig": provider}}),
    )
    return {}


def gemini(url, home):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "gemini-2.5-pro"},
    }
    write(home / ".gemini/settings.json", json.dumps(settings))
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "stand-in"}


@dataclass
class RealAgent:
    set_up: object  # (the stand-in's URL, the user's home) -> variables
    server: type
    run: object  # command -> its call
    write: object  # (path, text) -> its call
    prefix: str  # of the names of keepat's tools

    def ours(self, tool, **arguments):
        return call(self.prefix + tool, **arguments)

    def refusal(self, status):
        """As a provider says that a key is bad, or that a plan is used up."""
        kind = {401: "authentication_error", 429: "usage_limit_reached"}[status]
        daily = {
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            "violations": [{"quotaId": "RequestsPerDay"}],
        }
        error = {
            "type": kind,
            "code": kind if self is AGENTS["codex"] else status,  # OpenAI's is a text
            "message": kind,
            "details": [daily] * (status == 429),
        }
        body = json.dumps({"error": error})
        headers = {"x-should-retry": "false", "anthropic-ratelimit-unified-status": "rejected"}
        return Reply(status=status, body=body, headers=headers)


AGENTS = {
    "claude": RealAgent(
        claude,
        FakeAnthropic,
        lambda command: call("Bash", command=command),
        lambda path, text: call("Write", file_path=str(path), content=text),
        "mcp__keepat__",
    ),
    "codex": RealAgent(
        codex,
        CodexModel,
        lambda command: call("exec_command", cmd=command),
        lambda path, text: call(
            "mcp__keepat.shell", command=f"printf {text} > {path}", outside=True
        ),
        "mcp__keepat.",
    ),
    "opencode": RealAgent(
        opencode,
        FakeModel,
        lambda command: call("bash", command=command, description="Run it"),
        lambda path, text: call("write", filePath=str(path), content=text),
        "keepat_",
    ),
    "gemini": RealAgent(
        gemini,
        FakeGemini,
        lambda command: call("run_shell_command", command=command),
        lambda path, text: call("run_shell_command", command=f"printf {text} > {path}"),
        "mcp_keepat_",
    ),
}
