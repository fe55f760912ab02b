"""Scheduled jobs that run a prompt: loops, tasks, watches, follow-ups and heartbeats."""
