"""Which values in the replies of a trace rest on data that the episode has not shown."""
