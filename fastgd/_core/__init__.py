"""What every other layer depends on: records, losses and metrics, checks, threads and files."""
