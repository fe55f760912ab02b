"""Rewrites the keys that other programs use for a mailbox or an MCP server as keepat's own."""

import difflib
import re
from collections.abc import Iterator, Mapping

from msgspec.structs import fields

from adapters.app.config.yaml_tree import Node
from bot.config import McpServer

Keys = dict[str, Node]

_YES, _NO = ("true", "yes", "on"), ("false", "no", "off", "none")
# Each key, with its other names in lower case and without `_` or `-`.
_MAIL_NAMES = {
    "user": ("username", "login", "email", "address"),
    "password": ("pass", "apppassword"),
    "host": ("server", "hostname", "imaphost", "imapserver"),
    "port": ("imapport",),
    "folder": ("mailbox",),
    "security": ("encryption", "tls", "ssl", "usetls", "usessl", "secure"),
}
_SERVER_NAMES = {
    "command": ("cmd",),
    "args": ("arguments",),
    "env": ("environment", "envs"),
    "cwd": ("workingdirectory", "workingdir", "directory"),
    "url": ("serverurl", "httpurl", "baseurl", "uri", "endpoint"),
    "headers": ("httpheaders", "header"),
    "type": ("transporttype", "transport"),
    "client_id": ("clientid",),
    "client_secret": ("clientsecret",),
    "scope": ("scopes",),
    "disabled_tools": ("disabledtools", "excludetools"),
}
_NESTED = ("transport", "oauth", "auth", "requestInit", "requestOptions")  # these hold such keys
_REMARKS = ("name", "description", "comment", "note", "icon", "version", "$schema")
_SERVER_KEYS = [each.name for each in fields(McpServer) if each.name not in McpServer.derived]


def respell(root: Node) -> Node:
    if not isinstance(root.content, dict):
        return root
    keys = _renamed(root.content, {"mcpServers": ("mcpservers",), "calendars": ("calendar",)})
    for name, rewrite in (("mail", _mail), ("calendars", _calendars), ("mcpServers", _servers)):
        if (node := keys.get(name)) and isinstance(node.content, dict):
            keys[name] = Node(node.where, rewrite(node.content))
    return Node(root.where, keys)


def _renamed(given: Keys, names: Mapping[str, tuple[str, ...]]) -> Keys:
    """Of two names for one key, the one that is listed first counts."""
    keys = dict(given)
    written = {re.sub("[_-]", "", key.lower()): key for key in given}
    for name, others in names.items():
        for key in (written[other] for other in others if written.get(other, name) != name):
            keys.setdefault(name, keys.pop(key))
    return keys


def _word(node: Node | None) -> str:
    return node.content.strip().lower() if node and isinstance(node.content, str) else ""


def _mail(given: Keys) -> Keys:
    keys = _renamed(given, _MAIL_NAMES)
    starttls, security = keys.pop("starttls", None), keys.get("security")
    if starttls and _word(starttls) in _YES:
        keys["security"] = Node(starttls.where, "starttls")
    elif security and _word(security) in (*_NO, "plaintext"):
        keys["security"] = Node(security.where, "plain")
    elif security and _word(security) in (*_YES, "ssl", "ssl/tls", "implicit"):
        is_upgraded = _word(keys.get("port")) in ("143", "1143") and _word(security) in _YES
        keys["security"] = Node(security.where, "starttls" if is_upgraded else "tls")
    return keys


def _calendars(given: Keys) -> Keys:
    return {
        name: Node(node.where, {"url": node}) if isinstance(node.content, str) else node
        for name, node in given.items()
    }


def _servers(given: Keys) -> Keys:
    if (inner := given.get("mcpServers")) and isinstance(inner.content, dict):  # pasted with it
        given = {name: node for name, node in given.items() if node is not inner} | inner.content
    servers = {}
    for name, node in given.items():
        if not isinstance(keys := node.content, dict):
            if not re.match(r"[_/#$]|comment$", name):  # JSON has no comments, so keys stand in
                servers[name] = node
        elif _word(keys.get("disabled")) not in _YES and _word(keys.get("enabled")) not in _NO:
            servers[name] = Node(node.where, _server(keys, node.where))
    return servers


def _server(given: Keys, where: str) -> Keys:
    keys = {key: node for key, node in given.items() if key not in ("disabled", "enabled")}
    for key in _NESTED:
        if key in keys and isinstance(inner := keys[key].content, dict):
            keys = inner | {name: node for name, node in keys.items() if name != key}
    keys = _renamed(keys, _SERVER_NAMES)
    _respell_values(keys)
    foreign = {key: keys.pop(key) for key in [*keys] if _is_foreign(key, keys[key])}
    ignored = [
        Node(where, key)
        for key, node in foreign.items()
        if node.content and _word(node) not in _NO and not key.strip("_/").startswith(_REMARKS)
    ]
    problem = next(_problems(Node(where, keys)), "")
    return keys | {"ignored": Node(where, ignored), "problem": Node(where, problem)}


def _respell_values(keys: Keys) -> None:
    if (command := keys.get("command")) and isinstance(words := command.content, list) and words:
        more = keys["args"].content if "args" in keys else []
        keys["command"] = words[0]
        keys["args"] = Node(command.where, [*words[1:], *(more if isinstance(more, list) else [])])
    if (scope := keys.get("scope")) and isinstance(scope.content, list):
        keys["scope"] = Node(scope.where, " ".join(str(each.content) for each in scope.content))
    if _word(keys.get("command")) and _word(keys.get("url")) and (kind := _word(keys.get("type"))):
        del keys["url" if kind in ("stdio", "local") else "command"]


def _is_foreign(key: str, node: Node) -> bool:
    """A misspelling of one of keepat's keys is not foreign, and so is refused."""
    if key == "trust":
        return _word(node) in _YES  # another program's way to let every tool run unasked
    if key == "timeout":
        return not re.fullmatch(r"[\d.]*", _word(node)) or isinstance(node.content, dict)
    is_near = len(key) < 8 and difflib.get_close_matches(key, _SERVER_KEYS, cutoff=0.78)
    return not (key in _SERVER_KEYS or is_near)


def _problems(node: Node) -> Iterator[str]:
    if node.problem:
        yield node.problem
    if isinstance(node.content, dict | list):
        for child in node.content.values() if isinstance(node.content, dict) else node.content:
            yield from _problems(child)
