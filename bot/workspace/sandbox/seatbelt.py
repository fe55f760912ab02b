"""The sandbox on macOS: turns access rules into a profile for sandbox-exec."""

import shutil
from contextlib import ExitStack
from pathlib import Path
lazy import tempfile

from bot.workspace.nofollow import realpath
from bot.workspace.sandbox.path_rules import Access, AccessRules

MAX_PROCESSES = 0  # macOS counts all of a user's processes together, and bounds them itself
ADVICE = "macOS has /usr/bin/sandbox-exec, but it cannot be used from inside another sandbox."

# Not every sysctl may be read: one gives the environment of other processes, such as keepat.
_BASE = """(version 1)
(deny default)
(deny process-info*)
(allow process-exec process-fork ipc-posix-sem pseudo-tty)
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name "kern.version")
  (sysctl-name "kern.hostname") (sysctl-name "kern.argmax") (sysctl-name "kern.usrstack64"))
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom")
  (subpath "/private/var/db/timezone") (subpath "/private/var/db/dyld"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))"""

_NETWORK = '(allow system-socket)\n(allow mach-lookup (global-name "com.apple.trustd.agent"))'
_LISTEN = '(allow network-bind network-inbound (local ip "localhost:*"))'
# mktemp ignores TMPDIR, and makes its files in the user's own temporary folder.
_MKTEMP = (
    r'(allow file-read* file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/tmp\.[^/]+"))'
)


def program() -> str | None:
    return shutil.which("/usr/bin/sandbox-exec")


def confine(rules: AccessRules, cleanup: ExitStack) -> tuple[list[str], list[int], Path]:
    """Return what `bubblewrap.confine` does. In a profile, the last matching rule decides."""
    temporary = cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    scratch = realpath(temporary)
    profile = [_BASE, _NETWORK, _MKTEMP, *([_LISTEN] if rules.may_listen else [])]
    profile += [f'(allow network-outbound (remote ip "localhost:{port}"))' for port in rules.ports]
    parameters: list[str] = []

    def parameter(path: Path) -> str:
        """Paths go in as parameters, so that none is ever read as part of the profile."""
        parameters.append(f"-DP{len(parameters)}={path}")
        return f'(param "P{len(parameters) - 1}")'

    for path, access in (rules.by_path | {scratch: Access.WRITE}).items():
        where = f"(subpath {parameter(path)})"
        writable = access is Access.WRITE and (rules.write or path == scratch)
        profile.append(f"({'allow' if access >= Access.READ else 'deny'} file-read* {where})")
        profile.append(f"({'allow' if writable else 'deny'} file-write* {where})")
    profile.append(f"(allow network-bind network-outbound (subpath {parameter(scratch)}))")
    profile.append("(allow file-read-metadata)")  # to reach a workspace inside a hidden folder
    parents = sorted({parent for path in rules.by_path for parent in path.parents})
    pinned = (parent for parent in parents if rules.access(parent) is Access.WRITE)
    profile += [f"(deny file-write-unlink (literal {parameter(parent)}))" for parent in pinned]
    return ["-p", "\n".join(profile), *parameters, "--"], [], scratch
