"""Read logs of steps, in the forms that users keep them.

`parser.Parser` takes a file's records through these stages:

1. `forms.py` turns records of other forms, such as a whole episode, into one for each step or chat.
2. `column_map.py` finds which column holds which of our keys, by `names.py` and `--columns`.
3. `values/` parses the cells.
4. `parser.py` makes a `LogLine` of each step, and of each tool call in a chat (`chats.py`).
5. `episodes/` orders and links the lines, and refuses a log in which that is ambiguous.
"""
