"""The coroutines that run on the event loop."""
