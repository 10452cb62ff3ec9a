"""The torch adapters as a GPU runs them: eager, compiled, or replayed as a CUDA graph.

The device "cpu" is for rehearsals. There nothing is captured, and torch.compile only traces.
"""

import torch

from bench.adapters import torch_loop
from bench.adapters.interface import FEW, Answer, Pass
from bench.workloads import Problem

WARM_UP_CALLS = 3


def hmrnn_eager(problem: Problem, device: str) -> Pass:
    return synchronised(_hmrnn(problem, device), device)


def hmrnn_graph(problem: Problem, device: str) -> Pass:
    return synchronised(captured(_hmrnn(problem, device), device), device)


def loop_eager(problem: Problem, device: str) -> Pass:
    return synchronised(_loop(problem, device, torch_loop.eager_loop), device)


def loop_compiled(problem: Problem, device: str) -> Pass:
    backend = "aot_eager" if device == "cpu" else "inductor"
    loop = torch_loop.compiled_loop(len(problem.initial), backend)
    return synchronised(_loop(problem, device, loop), device)


def loop_graph(problem: Problem, device: str) -> Pass:
    return synchronised(captured(_loop(problem, device, torch_loop.eager_loop), device), device)


def _hmrnn(problem: Problem, device: str) -> Pass:
    from bench.adapters import hmrnn_torch  # a peer's process does without the library

    return hmrnn_torch.prepare(problem, device)


def _loop(problem: Problem, device: str, loop: torch_loop.Loop) -> Pass:
    return torch_loop.prepare(problem, device, loop, one_hot=problem.emission.shape[1] <= FEW)


def synchronised(run: Pass, device: str) -> Pass:
    """`run`, returning only once the device has finished."""
    wait = torch.get_device_module(device).synchronize

    def run_and_wait() -> Answer:
        answer = run()
        wait()
        return answer

    return run_and_wait


def captured(run: Pass, device: str) -> Pass:
    return run if device == "cpu" else _Replay(run)


class _Replay:
    def __init__(self, run: Pass) -> None:
        self._run = run  # owns the tensors that the graph reads
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_CALLS):
                run()
        torch.cuda.current_stream().wait_stream(stream)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream):
            self._answer = run()
        for part in self._answer:
            part.fill_(torch.nan)  # so that only a replay can make it right

    def __call__(self) -> Answer:
        self._graph.replay()
        return self._answer
