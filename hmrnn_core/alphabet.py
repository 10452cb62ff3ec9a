"""Match data to a model: its symbols, by name where they have names, and its step."""

import re
from collections import Counter
from weakref import WeakKeyDictionary

import numpy as np

from hmrnn_core.data import steps
from hmrnn_core.data.batch import MISSING_CODE, Codes
from hmrnn_core.data.contents import pack, read_observations
from hmrnn_core.data.forms import LabelsLike, Lengths, StepLike
from hmrnn_core.data.sequences import Data, Sequences, as_sequences, contents_of, describe_place
from hmrnn_core.data.text import spelling
from hmrnn_core.data.values import Labels, abridged, read_labels, symbols_by_name

# Data in the order of other labels, kept for as long as the data itself is.
_RECODINGS: WeakKeyDictionary[Sequences, dict[Labels, Sequences]] = WeakKeyDictionary()


def _is_another_number(label: object, symbol: int) -> bool:
    """Whether `label` reads as a whole number that is not its own symbol."""
    if isinstance(label, str):
        return bool(re.fullmatch(r"\s*[+-]?\d+(\.0*)?\s*", label)) and float(label) != symbol
    return label != symbol


def _by_number(labels: Labels) -> dict[object, int]:
    """The symbols of labels that spell numbers, unless two spell the same one."""
    numbers = [spelling.as_number(label) for label in labels]
    uses = Counter(numbers)
    return {number: symbol for symbol, number in enumerate(numbers) if uses[number] == 1}


class Alphabet:
    """How a model reads data: its labels and its step, either of which it may lack."""

    # A pickled network may hold an alphabet without these.
    step: steps.Step | None = None
    _step_argument: str | None = None

    def __init__(self, labels: LabelsLike, n_symbols: int, step: StepLike = None) -> None:
        self.step = steps.read_step(step)
        self._step_argument = None if self.step is None else steps.as_argument(self.step)
        self.labels = None if labels is None else read_labels(labels)
        if self.labels is not None and len(self.labels) != n_symbols:
            raise ValueError(
                f"labels has {len(self.labels)} entries; give one for each of the {n_symbols} "
                "columns of emission"
            )
        self._symbols = symbols_by_name(self.labels or ())
        # If so, a number in the data could be either a label or a symbol.
        self._numeric = any(_is_another_number(*entry) for entry in self._symbols.items())

    def leaves_alone(self, data: Data) -> bool:
        """Whether neither side has names. Raises if the two have different steps."""
        self._check_step(data)
        return self.labels is None and not (isinstance(data, Sequences) and data.labels)

    def _check_step(self, data: Data) -> None:
        # Steps are compared as text first, because torch.compile cannot trace a timedelta64.
        if self._step_argument is None or not isinstance(data, Sequences):
            return
        if data.step_argument in (None, self._step_argument):
            return
        if data.step and self.step and not steps.are_equal(data.step, self.step):
            raise ValueError(
                f"the data has a step of {steps.show(data.step)}, but the model's is "
                f"{steps.show(self.step)}; read the table with {self._step_argument}, "
                "and with its times in the model's units"
            )

    def read(self, data: Data, lengths: Lengths) -> Sequences:
        """`data` as sequences whose symbols are the model's."""
        self._check_step(data)
        labels = self.labels
        if labels is None:
            sequences = as_sequences(data, lengths)
            if sequences.labels and sequences.labels != tuple(range(len(sequences.labels))):
                raise ValueError(
                    f"the data has the labels {abridged(sequences.labels)}, but the model has "
                    "none to match them to; give the model labels=, in the order of its symbols"
                )
            return sequences
        sequences = self._pack(data, lengths)
        if sequences.labels is None:
            if not self._numeric or sequences.sets or not sequences.n_symbols:
                return sequences
            if sequences.table is None:
                raise ValueError(
                    f"the observations could be the model's labels ({abridged(labels)}) or its "
                    "symbols 0, 1, 2...; pass labels in a table's categorical column, or symbols "
                    "as Sequences(symbols, labels=model.labels)"
                )
        elif sequences.labels is labels or sequences.labels == labels:
            return sequences
        recodings = _RECODINGS.setdefault(sequences, {})
        if labels not in recodings:
            recodings[labels] = self._recode(sequences, labels)
        return recodings[labels]

    def _pack(self, data: Data, lengths: Lengths) -> Sequences:
        """Text is read against the model's labels, which settle how it is spelt.

        Numbers are left without labels.
        """
        if isinstance(data, Sequences):
            return as_sequences(data, lengths)
        rows, found = read_observations(data, lengths, self.labels, None)
        return Sequences(pack(rows, labels=found))

    def _recode(self, data: Sequences, labels: Labels) -> Sequences:
        """Only labels that occur need be known. A table's whole numbers are their own labels."""
        used, which = np.unique(data.codes.flat, return_inverse=True)
        names = [data.labels[code - 1] if data.labels else code - 1 for code in used[1:].tolist()]
        symbols = self._symbols if data.labels else _by_number(labels) | self._symbols
        # The spare codes make the missing one the first that is used.
        found = [MISSING_CODE, *(symbols.get(name, -2) + 1 for name in names)]
        codes = np.array(found, np.int32)[which]
        if min(found) < 0:
            at = int(np.argmin(codes))
            raise ValueError(
                f"observations has {names[which[at] - 1]!r} at {describe_place(data, at)}, which "
                f"is not among the model's labels ({abridged(labels)}); correct it, or make it "
                "missing"
            )
        return Sequences(
            contents_of(data)._replace(codes=Codes(codes), n_symbols=len(labels), labels=labels)
        )
