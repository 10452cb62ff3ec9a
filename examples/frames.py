"""Data frames as padded tensors. A frame has a row for each step, in order, and a column `id`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor


def pbcseq() -> pd.DataFrame:
    """The Mayo Clinic's liver patients. data/README.md has the columns and the credit."""
    return pd.read_csv(Path(__file__).parent / "data" / "pbcseq.csv")


def padded(frame: pd.DataFrame, expressions: Sequence[str]) -> tuple[Tensor, Tensor]:
    """The values of pandas `expressions`, (N, T, len(expressions)) with 0 as padding; lengths."""
    groups = frame.groupby("id")
    lengths = groups.size().to_numpy()
    values = np.zeros((len(lengths), lengths.max(), len(expressions)))
    columns = [frame.eval(expression) for expression in expressions]
    values[groups.ngroup(), groups.cumcount()] = np.column_stack(columns)
    return torch.tensor(values), torch.tensor(lengths)
