"""Whatever holds the truth."""
