"""The paper's shape: a state is a list of objects."""
