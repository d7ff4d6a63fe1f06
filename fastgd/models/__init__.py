"""Models, the schema of their data, trained results, and saved models."""
