"""Connects the bot to chat platforms, the command line and the operating system."""
