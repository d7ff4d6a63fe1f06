"""The public functions for sweeps and suites, which connect them to users' tables and to reports."""
