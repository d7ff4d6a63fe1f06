"""Sweeps, reports, tables and speed measurements: everything above the training API."""
