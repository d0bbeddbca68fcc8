"""The language of rules, the model file, and running it."""
