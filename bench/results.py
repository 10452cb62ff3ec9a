"""The long-format results file: one row for each dtype, workload and adapter."""

from pathlib import Path

import pandas as pd


def save(run: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Replace the file's rows of this run's dtype, and return all that it then holds.

    A dtype's rows are replaced together because ratios only mean something within one run.
    """
    if path.exists():
        earlier = pd.read_csv(path)
        run = pd.concat([earlier[~earlier["dtype"].isin(run["dtype"])], run])
    path.parent.mkdir(parents=True, exist_ok=True)
    run.sort_values("dtype", ascending=False, kind="stable").to_csv(
        path, index=False, float_format="%.8g"
    )
    return pd.read_csv(path)
