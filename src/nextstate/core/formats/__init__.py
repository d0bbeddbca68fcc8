"""The formats of states: objects, facts, JSON and text."""
