"""What a host's hooks tell us about its sessions.

`session`, `spool`, `notes` and `faults` run after every tool call of an agent, so they import no SQL.
"""
