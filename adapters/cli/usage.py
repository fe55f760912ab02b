"""`--help` and `--version`, and the commands that only the shell has."""

lazy from importlib.metadata import version

lazy from bot.commands.table import overview_help

SERVICE_ACTIONS = ("install", "status", "doctor", "logs", "restart", "uninstall")
SHELLS = ("bash", "zsh", "fish")
MCP_OPTIONS = ("login", "logout", "--env", "--header", "--trust", "--client-id", "--client-secret")

# For each command: its arguments, its summary, and further text for its own --help.
COMMANDS = {
    "run": ("", "Run the bot in the foreground", ""),
    "setup": ("", "Add or change the model, chat app, mail and calendar", ""),
    "demo": ("", "Take a one-minute tour; needs no key", ""),
    "doctor": ("", "Try everything, and say how to mend it", ""),
    "service": (
        "ACTION",
        "Keep the bot running",
        f"ACTION is one of {', '.join(SERVICE_ACTIONS)}. `logs -f` follows the log.",
    ),
    "backup": (
        "FILE",
        "Copy the store, also while it is in use",
        "To restore, stop the bot, delete keepat.db* in its home and copy FILE to keepat.db.",
    ),
    "mcp": (
        "add NAME COMMAND|URL",
        "Connect an MCP server",
        (
            "  --env NAME=VALUE          a variable for its command\n"
            "  --header 'NAME: VALUE'    a header for its URL\n"
            "  --trust WHAT              what runs unasked: none, read-only, all or TOOL,TOOL\n"
            "  --client-id ID            with --client-secret, an OAuth app that you registered\n"
            "  --oauth-scope SCOPE       what to ask for at sign-in\n\n"
            "A server that wants a sign-in gets one, also where there is no browser.\n"
            "`keepat mcp login NAME` signs in again, and `keepat mcp logout NAME` signs out.\n\n"
            "Example: keepat mcp add time -- uvx mcp-server-time"
        ),
    ),
    "completion": (
        "SHELL",
        "Print a completion script",
        'bash, zsh:  eval "$(keepat completion bash)"\nfish:       keepat completion fish | source',
    ),
}


def main(arguments: list[str]) -> int:
    if arguments[0] in COMMANDS:
        parameters, summary, details = COMMANDS[arguments[0]]
        print(f"Usage: keepat {arguments[0]} {parameters}\n\n{summary}.\n\n{details}".strip())
    elif arguments[0] in ("--version", "-V"):
        print(f"keepat {version('keepat')}")
    else:
        print(_overview())
    return 0


def _overview() -> str:
    rows = {
        "keepat": "Open the terminal chat; the first time, set up",
        'keepat chat "MESSAGE"': "One message, one answer",
        **{f"keepat {name} {row[0]}": row[1] for name, row in COMMANDS.items()},
        "keepat --version": "Print the version",
    }
    table = "\n".join(f"  {form:<34}{summary}" for form, summary in rows.items())
    return f"keepat keeps at a goal until it can prove it is met.\n\n{table}\n\n{overview_help()}"
