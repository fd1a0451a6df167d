"""A clinic's visits: a SQLite database, with the photographs in files beside it."""
