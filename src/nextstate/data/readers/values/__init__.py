"""Parse the values in a record, as tables and programs write them."""
