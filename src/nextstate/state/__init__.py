"""Objects, states, diffs and comparison. Nothing here does I/O."""
