"""Forward-backward in log space in plain torch, for any shapes, with derivatives by autograd."""

import torch


def _log_sum(logs, axis):
    """`logsumexp`, with derivatives of every order that stay finite when all terms are -inf."""
    peak = logs.detach().amax(axis, keepdim=True).nan_to_num(neginf=0)
    total = (logs - peak).exp().sum(axis)
    return total.where(total > 0, 1).log().where(total > 0, -torch.inf) + peak.squeeze(axis)


def _sequence(initial, moves, density):
    """The log-likelihood, and the predicted, filtered and smoothed states."""
    moves = moves.unbind()
    density = density.unbind()
    predicted = [initial]
    filtered = []
    score = 0
    for t, row in enumerate(density):
        if t:
            predicted.append(_log_sum(filtered[-1][:, None] + moves[t - 1], 0))
        step = _log_sum(predicted[-1] + row, 0)
        filtered.append(predicted[-1] + row - step)
        score = score + step
    later = [torch.zeros_like(initial)]
    for t in range(len(density) - 1, 0, -1):
        message = _log_sum(moves[t - 1] + density[t] + later[-1], 1)
        later.append(message - message.detach().max())
    predicted = torch.stack(predicted)
    filtered = torch.stack(filtered)
    return score, *(
        x.softmax(1) for x in (predicted, filtered, filtered + torch.stack(later[::-1]))
    )


def infer(initial, transition, density, lengths):
    """The same for a batch of possible sequences, padded with 0."""
    n, width, k = density.shape
    initial = initial.expand(n, k)
    moves = transition.expand(n, width - 1, k, k)
    results = []
    for i, length in enumerate(lengths):
        score, *states = density.new_zeros(()), *density.new_zeros(3, 0, k)
        if length:
            score, *states = _sequence(initial[i], moves[i], density[i, :length])
        results.append([score, *(torch.cat([x, x.new_zeros(width - length, k)]) for x in states)])
    return [torch.stack(each) for each in zip(*results, strict=True)]


def densities(log_emission, observations):
    """The log-densities of (N, T) symbols, where -1 is missing."""
    columns = log_emission.expand(len(observations), -1, -1).mT
    rows = torch.stack([table[row] for table, row in zip(columns, observations, strict=True)])
    return rows.where(observations[..., None] >= 0, 0)
