"""From checked data to trained parameters: one run, or many."""
