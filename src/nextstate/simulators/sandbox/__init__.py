"""CPython in WebAssembly: the only place where a `program:` runs."""
