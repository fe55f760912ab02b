"""What keepat knows of the four usual coding agents: how each starts, asks and signs in."""

import json

from msgspec import Struct


class Preset(Struct, frozen=True, kw_only=True):
    title: str = ""
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    mode: str = ""  # the session mode in which it leaves decisions to keepat
    read_only_mode: str = ""  # for a judge that has no sandbox around it
    program: str = ""  # the agent's own program, where `command` is an adapter for it
    install: str = ""
    sign_in: str = "Sign in with its own program"
    variables: tuple[str, ...] = ()  # how the names begin of the variables that it reads
    # In the sandbox it gets a folder of its own in place of `folder`. Of the real one it sees only
    # `logins`, which it rewrites when it renews them, and `settings`, read-only.
    folder: str = ""
    folder_variable: str = ""
    other_folders: tuple[str, ...] = ()  # that it writes to, and gets its own of
    logins: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # in `folder`, or else from ~
    project_settings: tuple[str, ...] = ()  # in a workspace; they can make it run programs


PRESETS = {
    "claude": Preset(
        title="Claude Code",
        command="claude-agent-acp",
        mode="default",
        program="claude",
        install="npm install -g @agentclientprotocol/claude-agent-acp",
        sign_in="Run `claude`, then /login",
        variables=("ANTHROPIC_", "CLAUDE_"),
        folder="~/.claude",
        folder_variable="CLAUDE_CONFIG_DIR",
        logins=(".credentials.json",),
        settings=(
            *("~/.claude.json", ".claude.json", "settings.json", "CLAUDE.md", "agents"),
            *("commands", "hooks", "output-styles", "plugins", "rules", "skills"),
        ),
        project_settings=(".claude", ".mcp.json"),
    ),
    "codex": Preset(
        title="Codex",
        command="codex-acp",
        mode="agent-full-access",  # its own sandbox cannot start inside keepat's
        read_only_mode="read-only",
        program="codex",
        install="npm install -g @agentclientprotocol/codex-acp",
        sign_in="Run `codex login`",
        variables=("CODEX_", "OPENAI_"),
        folder="~/.codex",
        folder_variable="CODEX_HOME",
        logins=("auth.json",),
        settings=("config.toml", "AGENTS.md", "prompts", "rules", "~/.agents/skills"),
        project_settings=(".codex",),
    ),
    "opencode": Preset(
        title="opencode",
        command="opencode",
        args=("acp",),
        # Unless `external_directory` is allowed, it asks twice for one write outside the workspace.
        env={
            "OPENCODE_PERMISSION": json.dumps(
                {"bash": "ask", "edit": "ask", "webfetch": "ask", "external_directory": "allow"}
            )
        },
        install="npm install -g opencode-ai",
        sign_in="Run `opencode auth login`",
        variables=("OPENCODE_", "ANTHROPIC_", "OPENAI_", "OPENROUTER_", "GEMINI_"),
        folder="~/.local/share/opencode",
        logins=("auth.json",),
        other_folders=("~/.config/opencode",),
        settings=(
            "~/.local/state/opencode/model.json",
            *(
                f"~/.config/opencode/{name}"
                for name in (
                    *("opencode.json", "opencode.jsonc", "config.json", "AGENTS.md", "agent"),
                    *("agents", "command", "commands", "plugin", "plugins", "skill", "skills"),
                )
            ),
        ),
        project_settings=(".opencode", "opencode.json", "opencode.jsonc"),
    ),
    "gemini": Preset(
        title="Gemini CLI",
        command="gemini",
        args=("--acp",),
        env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},  # or it starts no MCP server
        mode="default",
        install="npm install -g @google/gemini-cli",
        sign_in="Run `gemini`, and sign in",
        variables=("GEMINI_", "GOOGLE_"),
        folder="~/.gemini",
        logins=("oauth_creds.json", "google_accounts.json", "gemini-credentials.json"),
        settings=(
            *("settings.json", ".env", "GEMINI.md", "trustedFolders.json", "commands"),
            *("extensions", "policies", "skills"),
        ),
        project_settings=(".gemini",),
    ),
}
