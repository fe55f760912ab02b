"""Turns pages, feeds and data into text and prices. It blocks, so it runs in a child process."""
