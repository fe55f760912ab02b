"""Reads schedules in everyday English, with no model.

`tokens` gives each word one spelling. `lengths`, `clocks`, `dates` and `zones` read the smallest
parts, and `clauses` gathers them into `Facts`. `once` and `repeats` turn those into schedules.
`lines` decides which words of a line are its schedule, and `leftovers` that none was missed.
"""
