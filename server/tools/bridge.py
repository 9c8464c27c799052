"""The `bridge` tool set."""
