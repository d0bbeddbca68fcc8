"""Learned rules as prose and as PDDL."""
