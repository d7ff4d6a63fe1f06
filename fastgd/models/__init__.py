"""Models, what they know of their data, trained results, and their files."""
