"""Private PostgreSQL servers, run with the machine's own programs."""
