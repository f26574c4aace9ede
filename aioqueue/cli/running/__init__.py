"""What `run` does: one process, a parent over several, or a reloader over either."""
