"""Builds and runs the bot: config loading, wiring, the host process and the list of platforms."""
