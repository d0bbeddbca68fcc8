"""The search for rules. It knows no state format: a `SearchSpace` gives it candidates."""
