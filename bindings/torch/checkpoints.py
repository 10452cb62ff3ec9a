"""A module's labels and step in its `state_dict`.

They are one entry: the bytes of a JSON object, as a float32 vector. So code that averages, casts
or sends every value of the dict can do that to this one too.
A module with neither has no entry, and a dict without one loads into any module.
"""

import json

import torch
from torch import Tensor

from hmrnn_core.alphabet import Alphabet
from hmrnn_core.data import steps
from hmrnn_core.data.values import Labels
from hmrnn_core.model.storage import step_from_json, step_to_json

KEY = "_labels_and_step"  # not torch's extra state, which is left to subclasses


def save(state: dict[str, Tensor], prefix: str, alphabet: Alphabet, device: torch.device) -> None:
    if alphabet.labels is not None or alphabet.step is not None:
        text = json.dumps({"labels": alphabet.labels, "step": step_to_json(alphabet.step)})
        state[prefix + KEY] = torch.tensor(list(text.encode()), dtype=torch.float32, device=device)


def _decode(entry: Tensor, name: str) -> Alphabet:
    try:
        saved = json.loads(bytes(entry.round().int().tolist()))  # averaging leaves rounding errors
        labels = saved["labels"]
        return Alphabet(labels, len(labels or ()), step_from_json(saved["step"]))
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(
            f"{name} does not hold the labels and step that were saved in it; copy it unchanged "
            "from the original dict"
        ) from error


def _merge_labels(own: Alphabet, saved: Alphabet, name: str) -> Labels | None:
    """Other labels are refused, not reordered: an optimiser's state has the saved order too."""
    if own.labels is None or saved.labels is None:
        return own.labels or saved.labels
    for symbol, (mine, theirs) in enumerate(zip(own.labels, saved.labels, strict=False)):
        if mine != theirs:
            raise ValueError(
                f"{name} has the label {theirs!r} for symbol {symbol}, but the module has "
                f"{mine!r}; make the module without labels, and it takes the saved ones"
            )
    return own.labels


def _merge_steps(own: Alphabet, saved: Alphabet, name: str) -> steps.Step | None:
    if own.step is None:
        return saved.step
    if saved.step is not None and not steps.are_equal(own.step, saved.step):
        raise ValueError(
            f"{name} has a step of {steps.show(saved.step)}, but the module's is "
            f"{steps.show(own.step)}; make the module without a step, and it takes the saved one"
        )
    return own.step


def _holds(state: dict[str, Tensor], prefix: str, parameter: str) -> bool:
    """Pruning and parametrizations save a parameter under a longer name."""
    return any(key.startswith(prefix) and parameter in key for key in state)


def load(state: dict[str, Tensor], prefix: str, own: Alphabet, n_symbols: int) -> Alphabet:
    """Take the entry out of `state`, and return `own` with what it lacked.

    Labels come with the emissions and the step with the transitions, if `state` has those.
    """
    name = prefix + KEY
    if name not in state:
        return own
    saved = _decode(state.pop(name), name)
    labels = own.labels
    if _holds(state, prefix, "emission_logits"):
        labels = _merge_labels(own, saved, name)
    step = own.step
    if _holds(state, prefix, "transition_logits"):
        step = _merge_steps(own, saved, name)
    return Alphabet(labels, n_symbols, step)
