"""Benchmarks over the cases in ``fastgd.speed.cases``."""
