"""The roles that run beside the workers."""
