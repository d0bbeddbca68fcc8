"""The language of rules: what they can read, what they can change, and their operators."""
