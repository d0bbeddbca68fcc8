"""Agents that call tools, in a simulator or in the real world: episodes, serving, and agents."""
