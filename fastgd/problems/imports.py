"""A lock to hold over a slow import that is put off until it is needed.

The trees are fitted in a thread beside the other models. Two threads that import parts of one package at
once can each be handed a module that the other has only begun, and fail with an ImportError.
"""

import threading

importing = threading.Lock()
