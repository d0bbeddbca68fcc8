"""A prompted language model as a simulator."""
