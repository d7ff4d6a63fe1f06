"""From a user's table to a problem that can be swept, and from the sweep to a final model."""
