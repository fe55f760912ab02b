"""Reads schedules in everyday English, with no model.

`tokens` gives each word one spelling. `lengths`, `clocks`, `dates` and `zones` read the smallest
parts, and `clauses` gathers them into `Facts`. `meaning` turns those into schedules, with `once`
and `repeats`. `front` and `elsewhere` decide which words of a line are its schedule, and
`leftovers` checks that none was missed.
"""
