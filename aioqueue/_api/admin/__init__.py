"""Looking at the queue and steering it."""
