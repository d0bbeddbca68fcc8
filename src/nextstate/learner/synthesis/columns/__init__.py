"""Proposing the expressions that become the columns of a table."""
