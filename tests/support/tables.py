"""Small tables, and what was read from them."""

import numpy as np

import hmrnn_core as hmrnn


def read(table, time, value=None, ids=None, weight=None, **options):
    columns = {
        "i": [7] * len(time) if ids is None else ids,
        "t": time,
        "v": [0] * len(time) if value is None else value,
    }
    if weight is not None:
        columns["w"] = weight
        options["weight"] = "w"
    return hmrnn.Sequences.from_frame(table(columns), id="i", time="t", value="v", **options)


def symbols_of(data):
    flat = data.codes.flat[: data.lengths.sum()] - 1
    return [row.tolist() for row in np.split(flat, data.lengths.cumsum())[:-1]]


def names_of(data):
    """The labels that were observed, with None for a missing one."""
    return [[(*data.labels, None)[symbol] for symbol in row] for row in symbols_of(data)]
