"""Logs of steps: from files as users keep them to rows."""
