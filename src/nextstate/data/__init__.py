"""Rows of transitions: read, write, download, crawl, split and count them."""
