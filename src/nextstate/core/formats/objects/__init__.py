"""The paper's format: a state is a list of objects."""
