"""An app's use of its database: shared commits, wake-ups and waiting for results."""
