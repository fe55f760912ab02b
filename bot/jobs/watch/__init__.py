"""Probes: reads that keepat repeats by itself, to notice a change without a model."""
