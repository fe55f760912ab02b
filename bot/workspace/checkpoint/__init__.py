"""Saved states of a workspace, for diff and undo."""
