"""From transitions to the rules that explain them."""
