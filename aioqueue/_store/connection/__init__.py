"""Connections: the DSN, the pool, callers' own, and the embedded server."""
