"""The memory, and the MCP tools over it."""
