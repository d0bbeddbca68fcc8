"""Read logs of steps, in the forms that users keep them.

`opening.py` hands an agent's trace to `traces/`. `parser.Parser` takes any other file's records
through these stages:

1. `forms.py` turns records of other forms, such as a whole episode, into one for each step.
2. `column_map.py` finds which column holds which of our keys, by `names.py` and `--columns`.
3. `values/` parses the cells.
4. `parser.py` makes a `LogLine` of each step.
5. `episodes/` orders and links the lines, and refuses a log in which that is ambiguous.
"""
