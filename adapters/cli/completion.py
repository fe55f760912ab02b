"""`keepat completion SHELL`: a script that completes commands, subcommands and options."""

import shlex

from adapters.cli.usage import COMMANDS, MCP_OPTIONS, SERVICE_ACTIONS, SHELLS
from bot.commands.table import words
from bot.errors import Refusal

_BASH = """\
_keepat() {{
  local offered=
  if [ "$COMP_CWORD" -eq 1 ]; then
    offered={first}
  else
    case "${{COMP_WORDS[1]}}" in
{cases}
    esac
  fi
  COMPREPLY=($(compgen -W "$offered" -- "${{COMP_WORDS[COMP_CWORD]}}"))
}}
complete -o default -F _keepat keepat"""
_ZSH = """\
(( $+functions[compdef] )) || { autoload -U compinit && compinit }
autoload -U bashcompinit && bashcompinit
"""


def main(arguments: list[str]) -> int:
    if len(arguments) != 1 or arguments[0] not in SHELLS:
        raise Refusal(f"Name your shell: {', '.join(SHELLS)}.", 'eval "$(keepat completion bash)"')
    print(script(arguments[0]))
    return 0


def script(shell: str) -> str:
    shell_only = {"service": SERVICE_ACTIONS, "mcp": ("add", *MCP_OPTIONS), "completion": SHELLS}
    table = dict.fromkeys([*COMMANDS, "chat", "--help", "--version"], ()) | words() | shell_only
    first = shlex.quote(" ".join(sorted(table)))
    after = {name: shlex.quote(" ".join(rest)) for name, rest in table.items() if rest}
    if shell == "fish":
        lines = [f"-n __fish_use_subcommand -a {first}"]
        lines += [f"-n '__fish_seen_subcommand_from {n}' -a {rest}" for n, rest in after.items()]
        return "\n".join(f"complete -c keepat -f {line}" for line in lines)
    cases = "\n".join(f"      {name}) offered={rest} ;;" for name, rest in after.items())
    return _ZSH * (shell == "zsh") + _BASH.format(first=first, cases=cases)
