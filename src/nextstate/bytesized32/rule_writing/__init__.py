"""A language model writes a game's rules from its source."""
