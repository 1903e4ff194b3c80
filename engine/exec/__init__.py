"""Running fragments: the scheduler, the pools of workers, and the operators inside a task."""
