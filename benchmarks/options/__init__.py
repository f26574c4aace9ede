"""What the options of tasks and of the app cost. The release has none of them."""
