"""Live worlds: adapters for outside systems, and wrappers that check, replay and play them."""
