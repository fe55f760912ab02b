"""The kinds of job, each with its settings and its runs."""
