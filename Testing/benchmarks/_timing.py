"""Timing for ratios within one run."""

import time
import tracemalloc


def best_seconds(*jobs, repeats=7):
    """Each job's shortest time. The jobs take turns, so that other load falls on all alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def peak_bytes(job):
    """The most memory that Python and numpy hold at once for `job`, beyond its inputs."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
