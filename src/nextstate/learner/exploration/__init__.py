"""Playing a world to choose the transitions that are learned from."""
