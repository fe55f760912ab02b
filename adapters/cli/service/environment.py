"""The environment that the service gets, since it is not started from the user's shell.

It is kept in a private file, because other users can ask systemd for the variables in a unit.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from adapters.app.config import validate, yaml_tree
from adapters.app.config.load import ConfigFile
from bot.config import Config, Home
from bot.models.presets import PRESETS
from bot.workers.choice import find_worker

_ALWAYS = ("PATH", "LANG", "LC_ALL", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


def file(home: Home) -> Path:
    return home.config / "service-environment.json"


def read(home: Home) -> dict[str, str]:
    return json.loads(file(home).read_text()) if file(home).exists() else {}


def needed(config: Config, environ: Mapping[str, str]) -> dict[str, str]:
    named = yaml_tree.VARIABLE.findall(yaml_tree.read_text(config.home.config_file))
    models = filter(None, (*config.models, config.transcription))
    workers = (find_worker(config, name) for name in config.workers)
    prefixes = tuple(prefix for worker in workers for prefix in worker.preset.variables)
    names = {
        *(name for name in environ if name.startswith(prefixes)),
        *_ALWAYS,
        *_PROXIES,
        *map(str.upper, _PROXIES),
        *config.sandbox.env,
        *(name for escaped, name in named if not escaped),
        *(name for name, _ in validate.env_variables(ConfigFile)),
        *(PRESETS[model.provider].key_variable for model in models),
    }
    return {name: environ[name] for name in sorted(names) if name in environ}
