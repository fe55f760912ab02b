"""Turns documents into text, and pictures into what a model accepts.

All of it blocks and reads what strangers wrote, so it is called through `bot.child_process`. Each
library is imported inside the function that uses it, which keeps it out of the bot's own process.
"""
