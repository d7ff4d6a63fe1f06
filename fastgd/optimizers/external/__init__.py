"""Adapters for PyTorch and optax optimizers. Each library is imported only when it is used."""
