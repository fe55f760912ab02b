"""Gives a document's text, or a picture, as a tool's outcome."""

from collections.abc import Iterable

from bot import child_process
from bot.authority import Exposure
from bot.documents import picture, reader
from bot.tools.tool import Outcome
from bot.workspace.workspace import Workspace


async def read_document(
    workspace: Workspace, kind: reader.Kind, content: bytes, first: int, count: int
) -> Outcome:
    excerpt = await child_process.call(reader.read, kind, content, first, count)
    images = await keep_pictures(workspace, excerpt.pictures)
    # Documents mostly come from other people, so their text counts as outside text too.
    return Outcome(excerpt.text, excerpt.remark, exposure=Exposure.BOTH, images=images)


async def keep_pictures(workspace: Workspace, pictures: Iterable[bytes]) -> tuple[str, ...]:
    """The names for `Outcome.images`. They are of copies, so the history stays as it was seen."""
    return tuple([await workspace.keep_image(each, picture.suffix_of(each)) for each in pictures])
