"""Which peer has which call, and its time on a case: measured, or extended from parts of it."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from bench.adapters import OTHERS, Adapter
from bench.harness.outcomes import Outcome, untimed
from bench.harness.resident import release_freed_memory
from bench.suites.surface.cases import MOST_STATES, Case, Data
from bench.suites.surface.truth import Truth, update
from bench.timing import time_call
from bench.workloads import Problem

# A peer's answers need only meet this dtype's tolerance, so that floors do not disqualify it.
LENIENT = "float32"
# Past this, K x K numbers or K^3 flops a step cost far more than a torch loop's K^2 flops.
MOST_STATES_FOR_PAIRS = 16
# A case within these is timed whole at once: N or T, and steps times the work of each.
SMALL_SIDE = 2000
SMALL_WORK = 3e6
# The first part of any other: so many steps, or enough sequences to keep a batched peer busy.
FIRST_STEPS = 4
FIRST_SEQUENCES = 64
BUSY_WORK = 2**18
LEAST_RISE = 0.05  # seconds that the last part takes beyond the first


class Peer(NamedTuple):
    adapter: Adapter
    call: str
    most_states: int = MOST_STATES


def _calls(name: str, *calls: str, most_states: int = MOST_STATES) -> list[Peer]:
    adapter = OTHERS[name]
    adapter = adapter._replace(name=name.removesuffix("-estep"))
    return [Peer(adapter._replace(function=f"prepare_{call}"), call, most_states) for call in calls]


PEERS = (
    *_calls("hmmlearn", "likelihood", "counts", "smooth", "viterbi", "sample"),
    *_calls("hmmlearn", "pack_array", "pack_list"),
    *_calls("dynamax-estep", "likelihood", "filter", "smooth", "viterbi", "sample"),
    Peer(OTHERS["dynamax-estep"], "counts"),
    Peer(OTHERS["dynamax-grad"], "gradient"),
    *_calls("torch-loop", "likelihood", "filter", "smooth"),
    Peer(OTHERS["torch-loop"], "gradient"),
    *_calls("pyro", "likelihood", most_states=MOST_STATES_FOR_PAIRS),
    Peer(OTHERS["pyro"], "gradient", MOST_STATES_FOR_PAIRS),
    *_calls("pomegranate", "viterbi"),
    Peer(OTHERS["pomegranate"], "counts", MOST_STATES_FOR_PAIRS),
)


def rivals(case: Case, call: str) -> list[Peer]:
    """The peers to time for one of our calls. A gradient is also the counts, or an E-step."""
    theirs = ("counts", "gradient") if call in ("counts", "baum_welch") else (call,)
    return [peer for peer in PEERS if peer.call in theirs and case.n_states <= peer.most_states]


def extend(time_of: Callable[[int], float], first: int, whole: int) -> tuple[float, bool]:
    """The time of size `whole` for a cost that is a constant plus a slope, and if it is estimated.

    Parts grow until the slope outweighs the constant, which is thus counted only once.
    """
    if 4 * first > whole:
        return time_of(whole), False
    base = time_of(first)
    size = first
    seconds = base
    enough = base + max(LEAST_RISE, base)
    while seconds < enough:
        size *= 2 ** math.ceil(math.log2(max(enough / seconds, 4)))
        if 2 * size > whole:
            return time_of(whole), False
        seconds = time_of(size)
    return base + (seconds - base) * (whole - first) / (size - first), True


@lru_cache(4)
def _part(case: Case, n_sequences: int, n_steps: int) -> tuple[Problem, Truth]:
    problem = case.rectangle(n_sequences, n_steps)
    return problem, Truth(Data.of(problem), LENIENT)


def _time_part(peer: Peer, case: Case, seconds: float, n_sequences: int, n_steps: int) -> float:
    prepare = peer.adapter.load()
    problem, truth = _part(case, n_sequences, n_steps)
    run = prepare(problem)
    getattr(truth, peer.call)(*run())
    return time_call(run, seconds).best_s


def _time(peer: Peer, case: Case, seconds: float) -> tuple[float, bool]:
    n = case.n_sequences
    t = case.n_steps
    time_of = partial(_time_part, peer, case, seconds)
    work = 100 + case.n_states**2 + (10 * case.n_symbols if peer.call == "sample" else 0)
    # The speed of packing depends on the caches, so a part says little about it.
    if peer.call.startswith("pack") or (max(n, t) <= SMALL_SIDE and n * t * work <= SMALL_WORK):
        return time_of(n, t), False
    batched = peer.adapter.module != "hmmlearn"
    first_sequences = max(FIRST_SEQUENCES, BUSY_WORK // case.n_states**2) if batched else 1
    if first_sequences * t < FIRST_STEPS * n:
        return extend(lambda size: time_of(size, t), first_sequences, n)
    return extend(lambda size: time_of(n, size), FIRST_STEPS, t)


def measure(peer: Peer, case: Case, seconds: float) -> Outcome:
    try:
        best, estimated = _time(peer, case, seconds)
        return {"status": "ok", "best_s": best, "estimated": estimated}
    except Exception as error:
        return untimed(error)
    finally:
        release_freed_memory()  # this process waits while the others are timed


def measure_update(case: Case, seconds: float) -> float:
    """Seconds for an M-step in NumPy, which makes a peer's pass an iteration."""
    rows = case.rectangle(1, 1).parameters
    return time_call(partial(update, rows, rows), seconds).best_s
