"""What a sweep runs on: a model with its rows, or a function. Nothing here knows of files or columns."""
