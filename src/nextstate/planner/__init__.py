"""The planner. It knows no world: all it has is a `WorldModel`."""
