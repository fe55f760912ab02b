"""Puts together what a person sent: the parts of one message, its files and its pasted text."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from bot.authority import Trust
from bot.chat import Incoming, TryLater
from bot.commands import uploads
from bot.errors import Refusal
from bot.store import Upload
from bot.workspace.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass
class Downloads:
    """What was downloaded for a message."""

    saved: list[Upload] = field(default_factory=list)
    pasted: str = ""
    refusals: list[Refusal] = field(default_factory=list)


def joined(parts: Sequence[Incoming]) -> Incoming:
    """One message, with its parts in `more`. A later part's text begins with its own separator."""
    forwards = [forward for part in parts for forward in part.forwards]
    return replace(
        parts[0],
        text="".join(part.text for part in parts),
        addressed=any(part.addressed for part in parts),
        files=tuple(file for part in parts for file in part.files),
        forwards=tuple(each for each in forwards if each.text) or tuple(forwards[:1]),
        more=tuple(parts),
    )


def digest(part: Incoming) -> str:
    content = part.text.strip().encode(errors="replace"), [(f.name, f.size) for f in part.files]
    return hashlib.sha256(msgspec.json.encode(content)).hexdigest()[:16]


async def download(incoming: Incoming, workspace: Workspace, trust: Trust) -> Downloads:
    """A file that cannot be had does not keep the others from being saved."""
    got = Downloads()
    for file in filter(None, (incoming.pasted, *incoming.files)):
        try:
            if file is incoming.pasted:
                got.pasted = (await file.download()).decode("utf-8-sig", "replace")
            else:
                got.saved.append(await uploads.save(workspace, file, trust))
        except Refusal as refusal:
            got.refusals.append(refusal)
        except TryLater:
            raise
        except Exception as error:
            log.exception("A file could not be saved")
            got.refusals.append(Refusal(f"{file.name} could not be saved: {error!r}"))
    return got
