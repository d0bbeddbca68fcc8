"""The paper's benchmark: its engine, games, data, scorer, grid and human study."""
