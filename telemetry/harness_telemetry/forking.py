"""A forked child has its parent's locks and sockets, but none of the threads that were using them."""

import os
from collections.abc import Callable


def in_forked_child(action: Callable[[], None]) -> None:
    if hasattr(os, "register_at_fork"):  # Windows has no fork
        os.register_at_fork(after_in_child=action)
