"""A workspace's files, commands and checkpoints, behind the `Workspace` class."""
