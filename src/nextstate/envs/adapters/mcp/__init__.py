"""`mcp:FILE`: any server of the Model Context Protocol, as an environment with tools."""
