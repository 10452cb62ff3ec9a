"""Our figures beside the paper's, as Markdown."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from examples.paper.agreement import CLOSE, Agreement, compare
from examples.paper.published import Column
from examples.paper.recovery import MOST_UPDATES, Array, Result
from examples.paper.timing import duration

PUBLISHED = Agreement(0.997, 21, [0.40, 0.90], [0.29, 0.27])


def _table(rows: Sequence[Mapping[str, str]]) -> str:
    """A Markdown table headed by the rows' keys, padded so that its columns line up."""
    names = list(rows[0])
    widths = [max(len(name), *(len(row[name]) for row in rows)) for name in names]
    rule = ["-" * width for width in widths]
    lines = [names, rule, *([row[name] for name in names] for row in rows)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _side_by_side(columns: Mapping[str, Mapping[str, str]]) -> str:
    labels = dict.fromkeys(label for cells in columns.values() for label in cells)
    return _table(
        [
            {"": label} | {name: cells.get(label, "") for name, cells in columns.items()}
            for label in labels
        ]
    )


def _agreement_cells(found: Agreement, n_sequences: int) -> dict[str, str]:
    cells = {
        "Correlation of log-likelihoods": f"{found.correlation:.5f}".rstrip("0"),
        f"All estimates within {CLOSE}": f"{found.n_close} of {n_sequences}",
    }
    for test, values in (("Energy test", found.energy), ("Mann-Whitney test", found.mann_whitney)):
        for part, p in zip(("transitions", "emissions"), values, strict=True):
            cells[f"{test}, {part}"] = f"p = {p:.2f}"
    return cells


def agreement(results: Mapping[str, Result], truth: Array) -> str:
    columns = {"Paper": _agreement_cells(PUBLISHED, 32)}
    for name in ("Baum-Welch", "hmmlearn"):
        found = compare(results["HMRNN"], results[name], truth)
        columns[f"HMRNN and {name}"] = _agreement_cells(found, len(truth))
    return _side_by_side(columns)


def costs(results: Mapping[str, Result]) -> str:
    columns = {
        name: {
            f"Time for all {len(result.updates)} runs": duration(result.seconds),
            "Median updates in a run": f"{np.median(result.updates):.0f}",
            f"Runs cut off at {MOST_UPDATES:,} updates": str(sum(result.updates == MOST_UPDATES)),
            "Mean best log-likelihood": f"{result.log_likelihood.mean():.3f}",
        }
        for name, result in results.items()
    }
    ours = results["HMRNN"]
    theirs = results["hmmlearn"]
    speed_up = theirs.seconds / ours.seconds
    untuned = theirs.seconds / results["HMRNN, constant rate"].seconds
    gap = ours.log_likelihood.mean() - theirs.log_likelihood.mean()
    return (
        f"{_side_by_side(columns)}\n\n"
        f"- The HMRNNs take **{ours.seconds / results['Baum-Welch'].seconds:.2f}x** the time of "
        "Baum-Welch on the same kernels. The paper has 33x (medians of 64.28 s and 1.93 s).\n"
        f"- They finish **{speed_up:.1f}x** sooner than hmmlearn. "
        f"At a constant rate the ratio is {untuned:.1f}x.\n"
        f"- Their mean best log-likelihood minus hmmlearn's is **{gap:+.3f}**."
    )


def _matrix(rows: Sequence[float]) -> str:
    return "<br>".join("&nbsp;".join(f"{p:.3f}" for p in row) for row in np.atleast_2d(rows))


def _model_cells(column: Column, digits: int) -> dict[str, str]:
    head = column.head_log_likelihood
    return {
        "Initial": _matrix(column.initial),
        "Transition": _matrix(column.transition),
        "Emission": _matrix(column.emission),
        "Log-likelihood": f"{column.log_likelihood:.{digits}f}",
        "Head's term": "" if head is None else f"{head:.{digits}f}",
        "Both terms": "" if head is None else f"{column.log_likelihood + head:.{digits}f}",
        "Time": duration(column.seconds) if column.seconds else "",
    }


def models(columns: Mapping[str, Column], digits: int) -> str:
    """A row for each model, with log-likelihoods to `digits` decimals."""
    return _table(
        [{"Model": name} | _model_cells(column, digits) for name, column in columns.items()]
    )


def fill(page: str, blocks: Mapping[str, str]) -> str:
    """`page`, with new text between each `<!-- name -->` and the next `<!-- end -->`."""
    for name, text in blocks.items():
        found = re.search(f"<!-- {name} -->(.*?)<!-- end -->", page, re.DOTALL)
        if not found:
            raise ValueError(f"the page has no block named {name}")
        page = f"{page[: found.start(1)]}\n\n{text}\n\n{page[found.end(1) :]}"
    return page
