"""What serves only the paper: its scorer, grid, published figures and human study."""
