"""Which options a prefix grant allows: only those known to run no program and write no file.

No list could name every dangerous option of every program, so an unknown option asks.
"""

import re
from collections.abc import Sequence
from pathlib import PurePath

# No option of these runs a program or writes a file.
_ALL_OPTIONS = set(
    """basename cat cmp cut df diff dirname du echo free grep head id jq ls lsblk md5sum nproc ping
    printenv printf ps pwd readlink realpath seq sha256sum sleep stat tail test tr uname uptime wc
    which who""".split()  # noqa: SIM905
)
# A long option is allowed if each of its words is one of these.
_WORDS = set(
    """abbrev active after ago ahead all always amend app append assignee atomic attempt author base
    before behind body boot branch branches brief cached case check checks color comment comments
    commit commits compact compressed connect contains context continue count created current data
    date decorate deep delete depth describe desc detail details draft dry env error errors event
    exclude exit fail failed ff field fields fill filters first fixed follow force format full get
    graph grep head header headers help hidden human id ignore include interval job jobs jq json
    label labels latest lease left level limit line lines list local location long match max merge
    merged merges message method milestone name names namespace namespaces newest no number numstat
    offline oldest oneline only origin owner page pager paginate parent patch plain porcelain pretty
    priority profile project prune query quiet raw readable rebase recursive region remote remotes
    repo request required retry reverse reviewer right run search selector set short shortstat show
    silent since size skip sort squash staged stat state stats status stream strings summary tag
    tags tail time timeout timestamps title today total type unified unit unshallow until untracked
    up update upstream user verbose version wait watch wide with workflow yes""".split()  # noqa: SIM905
)
# Words that are harmless only for one program, where others take them for a file or a program.
_OWN_WORDS = {
    "gh": {"log", "template"},
    "kubectl": {"output", "container", "previous"},
    "aws": {"output"},
    "journalctl": {"output"},
}
_ONLY_NEGATED = {"pager", "env", "profile", "filters"}  # allowed after `no-`, or for aws
_USUAL_LETTERS = "hnqv"
# Short options by program. One followed by a colon takes the rest of its word as its value.
_LETTERS = {
    "curl": "46fGghIiLNqSsvA:d:H:m:u:X:",
    "docker": "ahqtf:n:",
    "gh": "hqvA:a:B:b:c:d:e:f:H:i:j:L:l:m:R:S:s:t:u:w:X:",
    "git": "ABCDGMNRSUabdfhimnpqrstuvwz",
    "journalctl": "befhkqrxg:n:o:p:S:t:U:u:",
    "kubectl": "Ahpwc:l:n:o:",
    "pytest": "hlqsvxk:m:n:r:",
    "systemctl": "ahlqn:p:t:",
}
# git's letters mean different things after different subcommands.
_GIT_UNSAFE_LETTERS = {
    "": "C",
    "clone": "u",
    "ls-remote": "u",
    "init": "t",
    "merge": "s",
    "pull": "s",
    "rebase": "si",
}
_GIT_RUNS_PROGRAMS = {"bisect", "config", "difftool", "filter-branch", "mergetool", "submodule"}


def are_safe(prefix: Sequence[str], rest: Sequence[str]) -> bool:
    """Whether the words that follow a granted prefix are all allowed."""
    program = PurePath(prefix[0]).name if "/" not in prefix[0] or prefix[0][0] == "/" else ""
    if program in _ALL_OPTIONS:
        return True
    letters = _LETTERS.get(program, _USUAL_LETTERS)
    if program == "git":
        subcommand = next(iter([*prefix[1:], *rest]), "")
        if len(prefix) == 1 and (subcommand in _GIT_RUNS_PROGRAMS or subcommand.startswith("-")):
            return False
        letters = re.sub(f"[{_GIT_UNSAFE_LETTERS.get(subcommand, ' ')}]", "", letters)
    return all(_is_safe(program, word, letters) for word in rest)


def _is_safe(program: str, word: str, letters: str) -> bool:
    if word.startswith("--"):
        words = word[2:].partition("=")[0].split("-") if word != "--" else []
        known = _WORDS | _OWN_WORDS.get(program, set())
        is_risky = not _ONLY_NEGATED.isdisjoint(words) and words[0] != "no" and program != "aws"
        return known.issuperset(words) and not is_risky
    if word.startswith("-"):
        for letter in word[1:]:
            if f"{letter}:" in letters:
                return True
            if not (letter.isdigit() or (letter in letters and letter != ":")):
                return False
        return True
    # make takes variables as arguments, and a remote helper's URL names a program.
    return not (re.match(r"\w+::", word) and program == "git") and not (
        "=" in word and program in ("make", "just")
    )
