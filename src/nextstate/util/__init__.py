"""Plumbing that knows nothing of simulators: errors, files, threads, processes and the terminal."""
