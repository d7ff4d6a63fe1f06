"""Plan, run, store and analyse a comparison of optimizers.

A *sweep* has one *study* for each value on its *axis*, which is the quantity that it varies (by default the
dataset size). A study tunes every optimizer for each run length, in several independent *repeats*. A
*setting* is a learning rate, a schedule and the other hyperparameters. *Fresh* seeds are those that tuning
never used. A *level* is a loss on the log scale of ``stats.frontier.LogScale``.
"""
