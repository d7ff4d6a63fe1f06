"""The same work in JAX with optax, PyTorch and scikit-learn: ``python -m bench.peers``."""
