"""The programs that run coding agents: setting them up, and answering their hooks."""
