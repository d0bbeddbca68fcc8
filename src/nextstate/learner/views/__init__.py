"""What the learner sees of a state, a command and a task."""
