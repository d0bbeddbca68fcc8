"""A model writes a simulator as a program, and repairs it from its mistakes."""
