"""One runner for each kind of task."""
