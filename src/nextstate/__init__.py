"""Learn a simulator of your agent's tools, find where it lies, and see whether scores carry over.

The public API is the names in `__init__.pyi`, and those of `nextstate.engine` and `nextstate.gym`.
"""

import lazy_loader

# Each is imported on first use, so that `nextstate --help` and worker processes start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
