"""Markdown, LaTeX, CSV and charts."""
