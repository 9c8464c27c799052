"""The sessions of hosts. `session` is the agent id that is derived from the host's id for one."""

from sqlalchemy import Boolean, Column, Integer, Table, Text

from dokoro.models.tables import AgentId, metadata

# A session that hooks have reported, until it ends.
host_sessions = Table(
    "host_sessions",
    metadata,
    Column("session", Text, primary_key=True),
    Column("started_at", Integer, nullable=False),
    # The last event before it started.
    Column("after_event", Integer, nullable=False),
)

# Every id that a session has gone by.
session_names = Table(
    "session_names",
    metadata,
    Column("session", Text, primary_key=True),
    Column("agent_id", AgentId, primary_key=True),
)

# The files that it set out to edit, and whether it is known to have done so.
session_files = Table(
    "session_files",
    metadata,
    Column("session", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("done", Boolean, nullable=False),
)

# The hook events of the last day, so that each counts once.
hook_events = Table(
    "hook_events",
    metadata,
    Column("key", Text, primary_key=True),
    Column("at", Integer, nullable=False, index=True),
)
