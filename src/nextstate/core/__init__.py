"""Steps, transitions, environments and state formats. Nothing here reads or writes a file."""
