"""What an app declares: tasks, their keys, hooks and schedules."""
