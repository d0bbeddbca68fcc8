"""Playing at the terminal, in a real world or a simulated one."""
