"""SQLAlchemy tables, and the typed records of the file formats."""
