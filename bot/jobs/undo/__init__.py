"""Takes back the changes of a run or a goal."""
