"""Supplies the parameters that a task marks with `Depends`."""
