"""What every other layer stands on: records, values, checks, threads and files."""
