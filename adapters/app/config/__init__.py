"""Reads the config from config.yaml and the environment, and edits the file."""
