"""The same world under other laws, or with other names."""
