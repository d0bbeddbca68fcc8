"""From run folders to figures, as plain values."""
