"""What a call to an MCP server gives, in forms that need no import of the SDK."""

from msgspec import Struct
from msgspec.structs import replace

from bot.documents import reader
from bot.errors import Refusal
from bot.tools.documents import read_document
from bot.tools.tool import Outcome, ToolError
from bot.workspace.workspace import Workspace

MAX_FILES = 8  # of one result


class SignInNeeded(ToolError):
    """The server wants a person to sign in. The SDK's own error is its `__cause__`."""


class Blob(Struct, frozen=True):
    name: str  # its URI, or else its sort, such as "image"
    content: bytes


class Reply(Struct, frozen=True):
    outcome: Outcome  # of its text alone
    blobs: tuple[Blob, ...] = ()


async def for_model(reply: Reply, workspace: Workspace) -> Outcome:
    """The outcome with the reply's pictures, and the text of its documents."""
    parts = [reply.outcome]
    for blob in reply.blobs[:MAX_FILES]:
        try:
            if not (kind := reader.kind_of(blob.name, blob.content[: reader.HEAD_BYTES])):
                raise Refusal("It is in a format that cannot be shown.")
            parts.append(await read_document(workspace, kind, blob.content, 1, 0))
        except Refusal as refusal:
            parts.append(Outcome(remark=f"It also gave {blob.name} content. {refusal}"))
    if len(reply.blobs) > MAX_FILES:
        parts.append(Outcome(remark=f"Only {MAX_FILES} of its {len(reply.blobs)} files are shown."))
    return replace(
        reply.outcome,
        output="\n".join(part.output for part in parts if part.output),
        remark=" ".join(dict.fromkeys(part.remark for part in parts if part.remark)),
        images=tuple(name for part in parts for name in part.images),
    )
