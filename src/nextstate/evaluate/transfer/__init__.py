"""Whether what agents score in a simulator carries over to the real world."""
