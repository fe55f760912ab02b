"""Reads the files that become a run's instructions, without what less trusted writers put there."""

from pathlib import Path

from msgspec import Struct

from bot.authority import Trust
from bot.workspace import files, skills
from bot.workspace.checkpoint.checkpoints import Checkpoints
from bot.workspace.checkpoint.records import Change


class Instructions(Struct, frozen=True):
    text: str
    withheld: tuple[Change, ...] = ()  # changes that count only once an approver has seen them


async def read_file(
    root: Path, checkpoints: Checkpoints, name: str, limit: int, trust: Trust
) -> Instructions:
    """A file as a person last saw it, if writers below `trust` have changed it since."""
    # The file is read before it is checked, so that a write in between is noticed.
    if not (text := files.read_inside(root, name, limit)) or trust is Trust.MEMBER:
        return Instructions(text)
    names = files.names_inside(root, name)
    withheld = tuple(each for each in await checkpoints.unseen(trust, names) if each.path in names)
    if not withheld:
        return Instructions(text)
    seen = withheld[0].before if [each.path for each in withheld] == names[-1:] else None
    content = await checkpoints.read(seen.content) if seen else b""
    return Instructions(content.decode("utf-8-sig", "replace")[:limit], withheld)


async def list_skills(root: Path, checkpoints: Checkpoints, trust: Trust) -> Instructions:
    """A skill is left out if any of its files is unseen, since its instructions may name them."""
    if not (text := skills.list_skills(root)) or trust is Trust.MEMBER:
        return Instructions(text)
    places = _places_of_skills(root)
    unseen = await checkpoints.unseen(trust, [path for paths in places.values() for path in paths])
    by_skill = {
        name: [each for each in unseen if any(f"{each.path}/".startswith(f"{p}/") for p in paths)]
        for name, paths in places.items()
    }
    left_out = [name for name, changes in by_skill.items() if changes]
    withheld = tuple(change for changes in by_skill.values() for change in changes)
    return Instructions(skills.list_skills(root, left_out) if left_out else text, withheld)


def _places_of_skills(root: Path) -> dict[str, list[str]]:
    """Where each skill's folder and its SKILL.md really are."""
    return {
        folder.name: [
            *files.names_inside(root, f"skills/{folder.name}"),
            *files.names_inside(root, f"skills/{folder.name}/SKILL.md"),
        ]
        for folder in root.glob("skills/*")
    }
