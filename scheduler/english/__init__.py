"""Reads schedules in everyday English, with no model.

`tokens` gives each word one spelling. `lengths`, `clocks`, `dates` and `zones` read the smallest
parts, and `clauses` gathers them into `Facts`. `meaning` turns those into schedules, with `once`
and `repeats`; `am_pm` decides which half of the day an hour is in, and `changes` applies an edit to
an older schedule. `spans` finds the words that may be a schedule, `front` and `elsewhere` choose
among them, and `leftovers` checks that none was missed.
"""
