"""Teach a policy to balance a pole, by REINFORCE. The simulation, the loss and the steps are all compiled."""

import numpy as np
from numba import njit

import fastgd
from fastgd import kernels

LONGEST = 500  # steps in an episode


@njit
def push(state, force):
    """Advance the cart and pole by 0.02 s. Return whether the pole is up and the cart is on its track."""
    position, speed, angle, spin = state
    drive = (force + 0.05 * spin**2 * np.sin(angle)) / 1.1
    turn = (9.8 * np.sin(angle) - np.cos(angle) * drive) / (2 / 3 - np.cos(angle) ** 2 / 22)
    acceleration = drive - turn * np.cos(angle) / 22
    state[:] = position + speed / 50, speed + acceleration / 50, angle + spin / 50, spin + turn / 50
    return abs(state[0]) < 2.4 and abs(state[2]) < 0.21


@njit
def practise(policy, episodes, rng):
    states, d_logits, lengths = np.empty((LONGEST, 4)), np.empty(LONGEST), np.empty(episodes)
    for episode in range(episodes):
        state = rng.uniform(-0.05, 0.05, 4)
        for t in range(LONGEST):
            states[t] = state
            chance = kernels.sigmoid(kernels.forward(policy, state)[0, 0])
            goes_right = rng.random() < chance
            d_logits[t] = chance - goes_right  # the derivative of −log p(action)
            if not push(state, 10.0 if goes_right else -10.0):
                break
        length = lengths[episode] = t + 1
        if length < LONGEST:  # blame each action by how soon the fall came after it
            blame = 0.98 ** np.arange(length, 0, -1)
            kernels.forward(policy, states[:length])
            kernels.backward(policy, d_logits[:length] * (blame.mean() - blame))
            kernels.step(policy)
    return lengths


policy = kernels.learner(fastgd.Network((16,)), fastgd.Adam(0.01), inputs=4, outputs=1, rows=LONGEST)
lengths = practise(policy, 1000, np.random.default_rng(0))
first, last = lengths[:20].mean(), lengths[-100:].mean()
print(f"The pole stays up for {first:.0f} steps at first, and for {last:.0f} in the end.")
