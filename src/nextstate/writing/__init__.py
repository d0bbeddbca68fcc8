"""A model writes something down."""
