"""The child processes that run tasks with `process=True`, as their worker sees them."""
