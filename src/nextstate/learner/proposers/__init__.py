"""The ways of proposing terms and tests, and the search space of each state format."""
