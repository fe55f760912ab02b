"""config.example.yaml explains every key, and docs/config.md is made from it.

Run this file with Python to write the page again.
"""

import re
from pathlib import Path
from typing import get_args, get_origin

from msgspec.structs import fields, replace

from adapters.app.config import validate
from adapters.app.config.load import ConfigFile, from_file, parse_config
from bot.config import Home

ROOT = Path(__file__).parents[3]
EXAMPLE = (ROOT / "config.example.yaml").read_text()
PAGE = ROOT / "docs" / "config.md"
MARK = "<!-- The rest is written by: python tests/adapters/cli/test_config_docs.py -->\n"
UNCOMMENTED = re.sub(r"(?m)^#(?=\w|  )", "", EXAMPLE)
HOME = Home(ROOT, ROOT)


def explanations():
    """What the example says of each key, by its dotted name."""
    found, above, parents = {}, [], {}
    for line in UNCOMMENTED.splitlines():
        if line.startswith("#") or not line:
            above = [*above, line[2:]] if line else []
        elif key := re.match(r"([ -]*)(\w+):.*?(?:  # (.*))?$", line):
            depth = len(key[1])
            parents = {d: name for d, name in parents.items() if d < depth} | {depth: key[2]}
            name = re.sub(
                r"^(agents|loops|calendars|workers|mcpServers)\.\w+",
                r"\1.NAME",
                ".".join(parents.values()),
            )
            found[name] = key[3] or " ".join(above)
            above = []
    return found


def section_in(hint):
    if validate.is_section(hint):
        return hint
    return next(filter(None, map(section_in, get_args(hint))), None)


def settings(section, prefix="", seen=None):
    """Each key with its field. A record that several keys share is listed under the first."""
    seen = set() if seen is None else seen
    inner = {f.name: section_in(f.type) for f in fields(section)}
    own = {
        name: kind for name, kind in inner.items() if kind and not (kind in seen or seen.add(kind))
    }
    order = list(explanations())
    written = [f for f in fields(section) if f.name not in getattr(section, "derived", ())]
    for field in sorted(written, key=lambda f: order.index(prefix + f.encode_name)):
        yield prefix + field.encode_name, field
        if field.name in own:
            step = ".NAME." if get_origin(field.type) is dict else "."
            yield from settings(own[field.name], prefix + field.encode_name + step, seen)


def default_of(field):
    if field.default is None and "off" in validate.describe(field.type):
        return "`off`" if field.name.startswith("run_") else ""
    value = field.default[0] if field.default == ("desktop",) else field.default
    return f"`{value}`" if isinstance(value, str | int | float) and value else ""


def page():
    said = explanations()
    rows = [
        f"| `{name}` | {default_of(field)} | {said[name]} |" for name, field in settings(ConfigFile)
    ]
    table = "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows])
    return f"{PAGE.read_text().partition(MARK)[0]}{MARK}\n## Every key\n\n{table}\n"


def test_the_example_explains_every_key():
    said = explanations()
    assert [name for name, _ in settings(ConfigFile) if not said.get(name)] == []


def test_the_example_as_it_stands_gives_the_defaults():
    config = parse_config(EXAMPLE, HOME, {})
    assert config.workspace == str(Path(ConfigFile().workspace).expanduser())
    assert replace(config, workspace=ConfigFile().workspace) == from_file(ConfigFile(), HOME)


def test_the_example_loads_with_every_line_in_use():
    environ = dict.fromkeys(re.findall(r"\$\{(\w+)\}", EXAMPLE), "value")
    config = parse_config(UNCOMMENTED, HOME, environ)
    assert config.mcp_servers["tracker"].headers == {"Authorization": "Bearer value"}


def test_the_page_is_current_and_names_only_real_variables():
    assert PAGE.read_text() == page()
    real = {"KEEPAT_HOME", *dict(validate.env_variables(ConfigFile))}
    assert set(re.findall(r"KEEPAT_[A-Z_]+", page())) <= real


if __name__ == "__main__":
    PAGE.write_text(page())
