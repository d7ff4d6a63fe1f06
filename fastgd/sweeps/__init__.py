"""Plan, run, store and analyse a comparison of optimizers."""
