"""The planner. It knows no game: all it has is a `WorldModel`."""

from nextstate.evaluate.search.best_first import VERSION, WorldModel, find_route
from nextstate.evaluate.search.frontier import Route

__all__ = ["VERSION", "Route", "WorldModel", "find_route"]
