"""The public face of the harness, which joins it to tables and to reports."""
