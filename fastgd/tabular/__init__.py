"""From a user's rows to a problem for the harness, and from its sweep to a model for those rows."""
