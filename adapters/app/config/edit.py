"""Changes config.yaml, keeping its comments. A change that would not load is not written."""

import io
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from adapters.app import folders
from adapters.app.config import yaml_tree
from adapters.app.config.load import parse_config
from adapters.app.platforms import PLATFORMS
from bot.config import Config, Home

HEADER = """\
# keepat's settings. Every key is optional; config.example.yaml explains them all.
# A running bot takes up a change within seconds. `keepat doctor` tries what is here.
"""
_COMMENTS = {
    "timezone": "Schedules and days are in this zone.",
    "workspace": "Where the agent works for your private chats.",
    "workers": "With no model, the first of these does all the work.",
    "limits": "Background work is held at these caps. `off` removes one.",
    "model": "Without api_key, the provider's usual variable is read, such as OPENAI_API_KEY.",
    **{name: f"Whoever paired is an owner. {each.people_help}" for name, each in PLATFORMS.items()},
    "mail": "keepat only reads this mailbox. The password is an app password.",
    "calendars": "Each calendar's private ICS address, which is a secret.",
    "mcpServers": "trust is none, read-only, all, or a list of the tools that run unasked.",
}


def write_privately(path: Path, content: str) -> None:
    """Replace a file atomically with one that only its owner can read."""
    path = path.resolve()
    descriptor, temporary = tempfile.mkstemp(dir=path.parent)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(content)
        file.flush()
        os.fsync(descriptor)
    Path(temporary).replace(path)


def update_config(home: Home, environ: Mapping[str, str], settings: Mapping[str, Any]) -> Config:
    """Set each `section` or `section.key`, and return the resulting config."""
    text = yaml_tree.read_text(home.config_file)
    parse_config(text, home, environ)
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    root = yaml.load(yaml_tree.mask_variables(text))
    output = io.StringIO()
    if not root:  # the library would drop a file's comments if there is nothing else in it
        comments = [line for line in text.splitlines() if line.lstrip().startswith("#")]
        output.write("\n".join(comments) + "\n" if comments else HEADER)
        root = CommentedMap()
    for name, value in settings.items():
        section, _, key = name.partition(".")
        if section not in root and not root.fa.flow_style():
            root.yaml_set_comment_before_after_key(section, f"\n{_COMMENTS[section]}")
        if key and root.get(section):
            root[section][key] = value
        else:
            root[section] = {key: value} if key else value
    yaml.dump(root, output)
    changed = yaml_tree.unmask_variables(output.getvalue())
    config = parse_config(changed, home, environ)
    folders.make_private(str(home.config))
    write_privately(home.config_file, changed)
    return config
