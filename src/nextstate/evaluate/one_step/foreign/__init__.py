"""Answers made elsewhere: by users' own scripts, the paper's authors or a provider's batch API."""
