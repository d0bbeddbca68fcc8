"""Read agents' traces: each answered tool call is a step, and its reply the next observation.

1. A `Form` turns records into parts of episodes, and an episode's parts into `events.py`. The forms
   are `chats.py` (with `openai.py` and `anthropic.py`), `otel.py`, `atif.py` and `mcp.py`.
2. `repeats.py` finds the records that a later request holds again.
3. `pairing.py` gives each reply to its call.
4. `reader.py` runs these stages, and makes a `LogLine` of each call.
"""
