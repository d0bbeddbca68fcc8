"""Beyond one step: rollouts and plans, in which a simulator is fed its own predictions."""
