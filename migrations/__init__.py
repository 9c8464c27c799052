"""Alembic migrations. Importing this package does not import Alembic, which is slow to load."""

from pathlib import Path

from sqlalchemy import Connection

_HERE = Path(__file__).parent

# A revision's id is the number its file name starts with.
REVISIONS = sorted(path.name[:4] for path in (_HERE / "versions").glob("[0-9]*.py"))
HEAD = REVISIONS[-1]


def upgrade(connection: Connection) -> None:
    """Bring the database to `HEAD`, inside the caller's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_HERE).replace("%", "%%"))
    command.upgrade(config, HEAD)
