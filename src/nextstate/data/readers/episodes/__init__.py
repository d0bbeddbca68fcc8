"""Which row follows which: episodes, their order, and the cases in which that is unclear."""
