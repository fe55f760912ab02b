"""Coding agents that take the place of keepat's own, spoken to over the Agent Client Protocol."""
