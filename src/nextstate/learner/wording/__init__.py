"""Learned rules, for people and for prompts."""
