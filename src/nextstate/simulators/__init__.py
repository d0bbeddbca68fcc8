"""Everything that predicts a next state."""
