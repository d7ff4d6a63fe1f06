"""Benchmarks over the cases in ``fastgd.harness.cases``."""
