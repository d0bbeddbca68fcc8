"""One file a game: its layout, mechanics, scoring, rule text and solver."""
