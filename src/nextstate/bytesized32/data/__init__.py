"""The benchmark's rows: the authors' files, and those that our games make."""
