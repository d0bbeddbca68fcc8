"""The planner. It knows no game: all it has is a `WorldModel`."""
