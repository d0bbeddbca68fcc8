"""The search for states that are facts, JSON or text."""
