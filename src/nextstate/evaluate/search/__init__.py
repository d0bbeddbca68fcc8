"""The planner. It knows no game: all it has is a `WorldModel`."""

from nextstate.evaluate.search.best_first import Route, WorldModel, find_route

__all__ = ["Route", "WorldModel", "find_route"]
