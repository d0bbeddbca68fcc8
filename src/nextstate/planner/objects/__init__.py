"""The search for states that are trees of objects with a score, as in our games."""
