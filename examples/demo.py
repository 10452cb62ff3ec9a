"""Fit hidden Markov models two ways on the same kernels: by Baum-Welch, and as a torch network."""

from pathlib import Path
from time import perf_counter

import pandas as pd
import torch

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmrnn_torch

UPDATES = 500


def baum_welch(start: hmrnn.HMM, data: hmrnn.Sequences, updates: int) -> hmrnn.HMM:
    return hmrnn.fit(data, start=start, method="baum-welch", max_iter=updates, tol=0).model


def gradient_descent(start: hmrnn.HMM, data: hmrnn.Sequences, updates: int) -> hmrnn.HMM:
    net = hmrnn_torch.HMRNN.from_hmm(start)
    # Adam with a short memory keeps pace with a probability that heads for zero.
    optimizer = torch.optim.Adam(net.parameters(), lr=0.1, betas=(0.9, 0.95), fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, total_iters=updates)
    for _ in range(updates):
        optimizer.zero_grad()
        net(data).sum().backward()
        optimizer.step()
        schedule.step()
    return net.to_hmm()


def compare(start: hmrnn.HMM, data: hmrnn.Sequences) -> None:
    print(f"  {'':14}{'log-likelihood':>16}{f'{UPDATES} updates':>14}{'each':>12}")
    for name, train in (("Baum-Welch", baum_welch), ("HMRNN (Adam)", gradient_descent)):
        train(start, data, 2)  # compiles the kernels, outside the timing
        began = perf_counter()
        model = train(start, data, UPDATES)
        seconds = perf_counter() - began
        score = model.log_likelihood(data).sum()
        print(f"  {name:14}{score:16.2f}{seconds * 1e3:11.1f} ms{seconds / UPDATES * 1e6:9.0f} us")


def patients() -> None:
    visits = pd.read_csv(Path(__file__).parent / "data" / "pbcseq.csv")
    histories = [rows.to_numpy() for _, rows in visits.groupby("id")["obs"]]  # NaN: a missed visit
    print(f"\n{len(histories)} liver patients, yearly bilirubin class, with missed visits")
    start = hmrnn.HMM(
        [1 / 3, 1 / 3, 1 / 3],
        [[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.05, 0.15, 0.8]],
        [[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]],
    )
    compare(start, hmrnn.Sequences(histories))


def deep_network() -> None:
    truth = hmrnn.HMM([0.5, 0.5], [[0.95, 0.05], [0.05, 0.95]], [[0.95, 0.05], [0.33, 0.67]])
    data = hmrnn.Sequences(truth.sample(200, n_sequences=256, seed=0).observations)
    print("\n256 simulated sequences of 200 steps: as a network, 600 layers deep")
    start = hmrnn.HMM([0.5, 0.5], [[0.7, 0.3], [0.4, 0.6]], [[0.7, 0.3], [0.4, 0.6]])
    compare(start, data)
    print(f"  {'true model':14}{truth.log_likelihood(data).sum():16.2f}")


if __name__ == "__main__":
    print("The first run compiles the kernels. The times below leave that out.", flush=True)
    patients()
    deep_network()
