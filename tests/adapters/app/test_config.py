"""The config as people write it, and what they are told when it is wrong."""

import stat

import pytest

from adapters.app.config import yaml_tree
from adapters.app.config.edit import update_config
from adapters.app.config.load import ConfigFile, from_file, is_configured, load
from bot.config import Home, LoopConfig, NotifyTarget
from bot.errors import Refusal

SECRET = "sk-very-secret-0123456789"
CLEAN = """\
timezone: Europe/Paris
model:
  name: some-model
  base_url: http://127.0.0.1:8080/v1
telegram:
  token: "123:abc"
  owners: [1001]
"""


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path, tmp_path)


@pytest.fixture
def read(home):
    def read(text, **environ):
        home.config_file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(home, environ)

    return read


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("  ", "\t").replace(": ", ":\t"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace('"123:abc"', "“123:abc”"),
        CLEAN.replace("[1001]", "1001"),
        CLEAN.replace("[1001]", '["1001"]'),
        CLEAN.replace("[1001]", "\n    - 1001\n    -"),
        CLEAN.replace("Europe/Paris", "europe/paris"),
        CLEAN + "limits:\ndiscord: {}\njudge_model:\nfallback:\nsandbox: null\nauthority: Safe\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, saved):
    assert read(saved) == read(CLEAN)
    assert read(saved).platforms["telegram"].owners == (1001,)


@pytest.mark.parametrize("text", ["", "\n", "# nothing yet\n", "---\n", "{}"])
def test_an_empty_file_gives_the_defaults_and_the_machines_zone(read, text):
    config = read(text)
    assert config.timezone
    assert config == from_file(ConfigFile(), config.home)


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("authority: safe\ntimezome: UTC", 2, "Did you mean timezone?"),
        ("model:\n  name: x\n  apikey: y", 3, "Did you mean api_key?"),
        ("loops:\n  a:\n    gaol: x", 3, "in loops.a. Did you mean goal?"),
        ("limits:\n  daily_usd: lots", 2, "limits.daily_usd must be a number from 0 up, or off"),
        ("limits:\n  daily_usd: 1,5", 2, "must be a number"),
        ("limits:\n  daily_usd: -1", 2, "from 0 up"),
        ("limits:\n  run_steps: off", 2, "a whole number above 0"),
        ("authority: root", 1, "read-only, safe or yolo"),
        ("telegram:\n  owners:\n    - 1\n    - '@me'", 4, "numeric ids"),
        ("model: some-model", 1, "indented"),
        ("model:\n  price: {input: 1}", 2, "model.price needs output"),
        ("\nmodel: {provider: antropic}", 2, "Did you mean anthropic?"),
        ("model:\n  base_url: localhost:8080", 2, "http://"),
        ("timezone: Europe/Pariss", 1, "Europe/Paris"),
        ("quiet_hours: 10pm-7am", 1, "HH:MM-HH:MM"),
        ("watch:\n  recheck: 12", 2, "length of time"),
        ("notify:\n  - desktop\n  - telegram", 3, "telegram:ID"),
        ("notify:\n  - secret: x", 2, "either ntfy or webhook"),
        ("mcpServers:\n  a: {args: [x]}", 2, "either command or url"),
        ("timezone: UTC\n\ntimezone: UTC", 3, "already set on line 1"),
        ("telegram:\n  token: ${BOT_TOKEN}", 2, "BOT_TOKEN is not set"),
        ("model:\n  name: a\n   provider: b", 3, "not valid YAML"),
        ("```yaml\ntimezone: UTC\n```", 1, "not valid YAML"),
        ("workspace: “a #b”", 1, "curly quotes"),
        ("\nworkspace: \x07", 2, "control character"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, text, line, says):
    with pytest.raises(Refusal) as refused:
        read(text)
    assert f"config.yaml, line {line}: " in str(refused.value)
    assert says in str(refused.value)


@pytest.mark.parametrize(
    "text",
    [
        f'model:\n  api_key: "{SECRET}',
        f"model:\n  api_key: *{SECRET}",
        f"model:\n  api_key: [{SECRET}]",
        f"model:\n  api_key:{SECRET}",
        f"model: {{api_key:{SECRET}}}",
        f"telegram:\n  owners: {SECRET}",
        f"notify: [https://ntfy.sh/{SECRET}]",
        "limits:\n  daily_usd: ${KEY}",
    ],
)
def test_no_refusal_repeats_a_secret(read, text):
    with pytest.raises(Refusal) as refused:
        read(text, KEY=SECRET)
    assert "very-secret" not in str(refused.value)


@pytest.mark.parametrize(
    ("saved", "says"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"#" * (yaml_tree.MAX_BYTES + 1), "larger than"),
        (b"notify: " + b"[" * 1000, "nested too deeply"),
        (b"a: &a [*a, *a]", "nested too deeply"),
    ],
    ids=["utf-16", "huge", "deep", "endless"],
)
def test_a_file_that_is_no_config_is_refused(read, saved, says):
    with pytest.raises(Refusal, match=says):
        read(saved)


def test_caps_can_be_off_or_written_as_people_write_numbers(read):
    limits = read("limits:\n  daily_usd: Off\n  monthly_usd: $20\n  daily_tokens: 1,000,000").limits
    assert (limits.daily_usd, limits.monthly_usd, limits.daily_tokens) == (None, 20, 1_000_000)
    assert read("limits:\n  daily_usd:").limits.daily_usd == 5


def test_variables_are_text_wherever_they_stand(read):
    text = "telegram: {token: ${T}, owners: [${ME}]}\nloops: {a: {goal: 'echo $${HOME}'}} # ${NO}"
    config = read(text, T="1:a, b} #c", ME="7")
    assert (config.platforms["telegram"].token, config.platforms["telegram"].owners) == (
        "1:a, b} #c",
        (7,),
    )
    assert config.loops["a"].goal == "echo ${HOME}"


def test_the_providers_usual_key_is_found_for_every_model(read):
    config = read("fallback: {provider: anthropic, name: 3.50}", ANTHROPIC_API_KEY=SECRET)
    assert [(model.name, model.api_key) for model in config.models] == [("3.50", SECRET)]


def test_the_environment_alone_is_enough_and_wins_over_the_file(home, read):
    environ = {"KEEPAT_MODEL_NAME": "m", "KEEPAT_TELEGRAM_OWNERS": "1, 2", "KEEPAT_TIMEZONE": ""}
    assert not is_configured(home, {"KEEPAT_WORKSPACE": "/w"})
    assert is_configured(home, environ)
    assert load(home, environ).platforms["telegram"].owners == (1, 2)
    config = read(CLEAN, **environ)
    assert (config.model.name, config.platforms["telegram"].token) == ("m", "123:abc")
    assert config.timezone == "Europe/Paris"
    with pytest.raises(Refusal, match=r"KEEPAT_LIMITS_DAILY_USD: limits\.daily_usd must be"):
        read("", KEEPAT_LIMITS_DAILY_USD="many")


def test_relative_paths_start_at_the_config_not_at_the_current_folder(read, tmp_path):
    config = read("workspace: work\nsandbox: {read: ../notes}")
    assert config.workspace == str(tmp_path / "work")
    assert config.sandbox.read == (str(tmp_path.parent / "notes"),)


def test_lists_and_named_sections_take_their_short_forms(read):
    config = read(
        "notify: [Desktop, 'Telegram:1', {ntfy: 'https://ntfy.sh/t'}]\nloops:\n  idle:\n"
        "mcpServers:\n  a: {command: x, args: [-n, 5, ''], env: {DEBUG: true}, trust: [now]}\n"
        "  b: {command: x, trust: All}"
    )
    assert config.notify == ("desktop", "telegram:1", NotifyTarget(ntfy="https://ntfy.sh/t"))
    assert config.loops == {"idle": LoopConfig()}
    a, b = config.mcp_servers.values()
    assert (a.args, a.env, a.trust) == (("-n", "5", ""), {"DEBUG": "true"}, ("now",))
    assert b.trust == "all"
    assert read("notify: off").notify == read("notify: []").notify == ()


@pytest.mark.parametrize(
    "text", ["# mine\n", "# mine\ntelegram: {token: ${T}, owners: [1]}\n", '# mine\n{"goals": {}}']
)
def test_a_change_keeps_comments_and_variables_and_is_private(home, read, text):
    before = read(text, T=SECRET)
    after = update_config(
        home, {"T": SECRET}, {"discord.token": "x.y", "mcpServers.t": {"command": "t"}}
    )
    assert after == load(home, {"T": SECRET})
    assert after.platforms["telegram"] == before.platforms["telegram"]
    assert after.platforms["discord"].token == "x.y"
    assert "# mine" in home.config_file.read_text()
    assert SECRET not in home.config_file.read_text()
    assert stat.S_IMODE(home.config_file.stat().st_mode) == 0o600


def test_a_change_that_would_not_load_is_not_written(home, read):
    read(CLEAN)
    with pytest.raises(Refusal):
        update_config(home, {}, {"model.provider": "nobody"})
    assert home.config_file.read_text() == CLEAN
