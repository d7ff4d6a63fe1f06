"""Training: single runs, many runs at once, and learners."""
