"""Outside worlds, each an `Environment` on a library that is an extra."""
