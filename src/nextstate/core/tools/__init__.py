"""Tool calls, and the verdict on their replies."""
