"""Judging simulators: one step, rollouts and plans, recorded in run folders."""
