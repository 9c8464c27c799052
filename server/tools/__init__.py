"""The MCP face: thin tools, prompts, resources and transports."""
