"""Everyday jobs, given to the installed bot with a real model, and judged by what happens."""
