"""A sweep on each of several problems, and one ranking."""
