"""Learning a world of JSON states, or a trace, as small programs: one for each tool."""
