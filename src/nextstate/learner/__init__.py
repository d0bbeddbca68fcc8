"""Rule induction from transitions. Games are passed in, never imported."""
