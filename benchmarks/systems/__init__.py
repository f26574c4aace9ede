"""The job queues under test, each behind the same few commands in a process of its own."""
