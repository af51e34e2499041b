"""Small pieces of work take turns, a stage at a time.

One small spec runs more code than a processor's caches hold. Running each stage for many specs
in a row finds that stage's code still there, which saves about a quarter of the time.
"""

import time
from collections import deque
from collections.abc import Generator, Sequence

type Stages[T] = Generator[None, None, T]

SMALL = 0.01  # seconds; work that has taken longer may hold much memory, so it waits for no other


def in_turns[T](works: Sequence[Stages[T]]) -> list[tuple[T, float]]:
    """What each returns, with the seconds that it took."""
    done: dict[int, T] = {}
    seconds, waiting = [0.0] * len(works), deque(range(len(works)))
    while waiting:
        k, before = waiting[0], time.perf_counter()
        try:
            next(works[k])
        except StopIteration as end:
            done[waiting.popleft()] = end.value
        seconds[k] += time.perf_counter() - before
        if k not in done and seconds[k] < SMALL:
            waiting.rotate(-1)
    return [(done[k], own) for k, own in enumerate(seconds)]
