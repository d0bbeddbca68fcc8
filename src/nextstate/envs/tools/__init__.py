"""Real tools as a world: its episodes, its tasks, and the calls that random play makes up."""
