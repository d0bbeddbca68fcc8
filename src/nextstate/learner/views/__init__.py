"""How the learner and the predictor see each format's states: as a `Scene`."""
