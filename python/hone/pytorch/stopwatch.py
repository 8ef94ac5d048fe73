"""Times rivals in this process, by the wall clock, so that their launches count."""

import itertools
import time
from collections.abc import Callable, Sequence

import torch


def now(device: torch.device) -> float:
    """The seconds on a clock, once the current stream's work is done."""
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()
    return time.perf_counter()


def times_us(
    rivals: Sequence[Callable[[], object]], device: torch.device, rounds: int, round_us: float
) -> list[list[float]]:
    """Of one call of each, in each round. They take turns, with enough calls in a row to last about `round_us`."""

    def time_us(rival: Callable[[], object], calls: int) -> float:
        start = now(device)
        for _ in range(calls):
            rival()
        return (now(device) - start) * 1e6 / calls

    calls = [1 + int(round_us / min(time_us(rival, 1), time_us(rival, 1))) for rival in rivals]
    times: list[list[float]] = [[] for _ in rivals]
    # None always follows the same one, which may have left the device hot.
    for order in itertools.islice(itertools.cycle(itertools.permutations(range(len(rivals)))), rounds):
        for place in order:
            times[place].append(time_us(rivals[place], calls[place]))
    return times
