"""Judging one step at a time, on rows."""
