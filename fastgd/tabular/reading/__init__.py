"""From a file or a DataFrame to a cleaned table: see ``dataset.load_dataset``."""
