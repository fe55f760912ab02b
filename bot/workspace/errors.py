"""The error that a workspace raises."""

from bot.errors import Refusal


class WorkspaceError(Refusal):
    """A file, command or checkpoint cannot be used. The text is fit for a person or the model."""
