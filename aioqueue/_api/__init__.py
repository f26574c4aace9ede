"""What users call: the app, tasks, handles and enqueueing."""
