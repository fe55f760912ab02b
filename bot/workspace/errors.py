"""The error that a workspace raises."""

from bot.errors import Refusal


class WorkspaceError(Refusal):
    """A file, command or checkpoint cannot be used. The message is for a person or the model."""
