"""The terminal chat, and the socket that connects it and shell commands to the bot."""
