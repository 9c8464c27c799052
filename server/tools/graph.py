"""The `graph` tool set."""
