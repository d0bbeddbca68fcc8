"""The command line, which is made from the public functions and their options."""
