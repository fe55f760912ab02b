"""Mail, calendars and MCP servers, written as people and READMEs write them."""

import json
from pathlib import Path

import pytest

from adapters.app.config.edit import update_config
from adapters.app.config.load import parse_config
from adapters.cli.account_checks import check_accounts
from bot.config import Home, McpServer
from bot.errors import Refusal
from bot.secrets import Secrets

HOME = Home(Path("/home"), Path("/home"))
README = """{
  // Add this to your settings.
  "mcpServers": {
\t"files": {
      "command": "npx", // or "bunx"
      "args": ["-y", "files", "https://example.org//a"],
      "autoApprove": ["read"],
    }
  }
}
"""


def load(text, **environ):
    return parse_config(text if isinstance(text, str) else json.dumps(text), HOME, environ)


def server(environ=None, **keys):
    return load({"mcpServers": {"a": keys}}, **environ or {}).mcp_servers.get("a")


@pytest.mark.parametrize("text", [README, f"timezone: UTC\n{README}authority: safe\n"])
def test_json_from_a_readme_loads_alone_or_among_other_keys_and_can_be_edited(text, tmp_path):
    files = load(text).mcp_servers["files"]
    assert files.args == ("-y", "files", "https://example.org//a")
    (tmp_path / "config.yaml").write_text(text)
    edited = update_config(Home(tmp_path, tmp_path), {}, {"mcpServers.b": {"command": "b"}})
    assert edited.mcp_servers == {"files": files, "b": McpServer(command="b")}


@pytest.mark.parametrize(
    ("keys", "meant"),
    [
        (
            {
                "command": "x",
                "disabled": False,
                "timeout": 60,
                "transportType": "stdio",
                "cwd": "/a",
            },
            {"command": "x", "timeout": 60, "type": "stdio", "cwd": "/a"},
        ),
        ({"httpUrl": "https://a", "timeout": 30000}, {"url": "https://a", "timeout": 30}),
        ({"transport": {"type": "sse", "url": "https://a"}}, {"url": "https://a", "type": "sse"}),
        ({"command": ["x", "-y"], "description": "Files"}, {"command": "x", "args": ("-y",)}),
        ({"command": "x", "disabledTools": ["rm"]}, {"command": "x", "disabled_tools": ("rm",)}),
        (
            {"serverUrl": "https://a", "oauth": {"clientId": "me", "scopes": ["r", "w"]}},
            {"url": "https://a", "client_id": "me", "scope": "r w"},
        ),
        (
            {"command": "x", "env": {"A": "${env:A}", "B": "${B:-two}", "PORT": 80}},
            {"command": "x", "env": {"A": "one", "B": "two", "PORT": "80"}},
        ),
    ],
)
def test_other_programs_keys(keys, meant):
    assert server({"A": "one"}, **keys) == McpServer(**meant)


def test_a_disabled_server_is_left_out():
    assert server(command="x", disabled=True) is server(command="x", enabled=False) is None


@pytest.mark.parametrize(
    "grant", [{"autoApprove": ["rm"]}, {"alwaysAllow": ["*"]}, {"trust": True}]
)
def test_another_programs_grant_grants_nothing_and_the_doctor_says_so(grant):
    config = load({"mcpServers": {"a": {"command": "x", **grant}}})
    assert config.mcp_servers["a"].trust == "none"
    [finding] = check_accounts(config)
    assert finding.detail == f"a: keepat ignores {next(iter(grant))}."


@pytest.mark.parametrize(
    ("value", "cause"), [("${KEY}", "KEY is not set"), ("${input:key}", "place of")]
)
def test_a_missing_key_stops_only_its_own_server(value, cause):
    assert cause in server(command="x", env={"KEY": value}).problem
    assert cause in server(url=value).problem


def test_a_misspelt_key_of_keepats_own_is_still_refused():
    with pytest.raises(Refusal, match="Did you mean trust"):
        server(command="x", trsut="all")


@pytest.mark.parametrize(
    ("keys", "meant"),
    [
        ("username: a@Gmail.com", ("imap.gmail.com", 0, "auto")),
        ("email: a@proton.me", ("127.0.0.1", 1143, "auto")),
        ("user: a, server: 'imaps://IMAP.example.org:994'", ("imap.example.org", 994, "auto")),
        ("user: a, host: localhost, port: 1143, ssl: false", ("localhost", 1143, "plain")),
        ("user: a, host: '::1', tls: false, starttls: true", ("::1", 0, "starttls")),
        ("user: a, host: example.org, encryption: SSL", ("example.org", 0, "tls")),
        ("user: a, host: example.org, security: STARTTLS", ("example.org", 0, "starttls")),
    ],
)
def test_a_mailbox(keys, meant):
    mail = load(f"mail: {{password: 0123, {keys}}}").mail
    assert (mail.host, mail.port, mail.security, mail.password) == (*meant, "0123")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mail: {user: a@example.org, password: b}", "give the host"),
        ("mail: {user: a@gmail.com}", "needs password"),
        ("mail: {user: a@gmail.com, password: b, tls: false}", "could read your password"),
        ("calendars: {work: calendar.ics}", "starts with http"),
    ],
)
def test_what_is_refused(text, cause):
    with pytest.raises(Refusal, match=cause):
        load(text)


def test_passwords_and_private_addresses_are_secrets():
    key = "private-0123456789abcdef0123"
    config = load(
        {
            "mail": {"user": "a@gmail.com", "password": "abcd efgh ijkl mnop"},
            "calendars": {"work": f"webcal://example.org/{key}/basic.ics"},
            "mcpServers": {
                "a": {"command": "x", "args": ["--api-key", "in-an-option"]},
                "b": {"url": "https://example.org/mcp?token=in-a-query"},
            },
        }
    )
    url = config.calendars["work"].url
    assert url == f"https://example.org/{key}/basic.ics"
    leaks = [url, key, "abcd efgh ijkl mnop", "abcdefghijklmnop", "in-an-option", "in-a-query"]
    assert set(map(Secrets(config).redact, leaks)) == {"[redacted]"}
