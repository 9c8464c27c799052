"""The `dream` tool set."""
