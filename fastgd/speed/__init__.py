"""Benchmark cases, and ``fastgd speed``."""
