"""The `compat` tool set."""
