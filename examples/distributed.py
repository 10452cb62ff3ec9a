"""Fit one model to sequences that are spread over processes: by `fit`, then as a network.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/distributed.py
"""

import torch
import torch.distributed as dist
import torch.distributed.nn  # before the group exists: imported later, by DDP, it keeps it alive
from torch.nn.parallel import DistributedDataParallel

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmrnn_torch

TRUTH = hmrnn.HMM([0.7, 0.3], [[0.9, 0.1], [0.2, 0.8]], [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
UPDATES = 300


def add_up(value: float) -> float:
    total = torch.tensor(value, dtype=torch.float64)
    dist.all_reduce(total)
    return total.item()


def train(data: hmrnn.Sequences) -> hmrnn.HMM:
    net = hmrnn_torch.HMRNN(2, 3, seed=0, dtype=torch.float64)
    shared = DistributedDataParallel(net)
    optimizer = torch.optim.Adam(net.parameters(), lr=0.1)
    # Gradients are averaged over the ranks, so this gives the mean over all the sequences.
    scale = dist.get_world_size() / add_up(len(data))
    for _ in range(UPDATES):
        optimizer.zero_grad()
        with hmrnn_torch.distributed.together():
            loss = shared(data).sum() * scale
        loss.backward()
        optimizer.step()
    return net.to_hmm()


def main() -> None:
    rank = dist.get_rank()
    # Each rank would load its own files here. The shards need not be of one size.
    data = hmrnn.Sequences(TRUTH.sample(30, n_sequences=200 * (1 + rank), seed=rank).observations)

    fit = hmrnn_torch.distributed.fit(data, n_states=2, seed=0)
    summary = fit.summary()  # on every rank: standard errors need all the data
    trained = add_up(train(data).log_likelihood(data).sum())
    if rank == 0:
        print(summary)
        print(f"\nLog-likelihood by fit {fit.log_likelihood:.2f}, by Adam {trained:.2f}")


if __name__ == "__main__":
    dist.init_process_group("gloo")
    main()
    dist.destroy_process_group()
