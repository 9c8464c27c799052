"""Every rule and every write. Imports neither mcp nor textual."""
