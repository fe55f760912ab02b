"""The bot's logic, which is independent of any chat platform."""
