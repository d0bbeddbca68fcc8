"""An MCP server whose tools are a simulator's, or a real world's."""
