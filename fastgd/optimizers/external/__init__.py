"""Optimizers of other libraries, as they were written. Each library is imported only when it is used."""
