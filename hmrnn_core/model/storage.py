"""A model's file: a zip archive of a JSON header and three .npy arrays. See docs/numpy.md."""

import io
import json
import os
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from hmrnn_core.data.forms import StepLike
from hmrnn_core.data.steps import Step
from hmrnn_core.data.values import Labels
from hmrnn_core.results import Array

FORMAT = "hmrnn"
VERSION = 2
HEADER = "header.json"
ARRAYS = ("initial.npy", "transition.npy", "emission.npy")

Model = TypeVar("Model")


@contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path`, and its permissions, once it is whole on disk."""
    target = Path(path).resolve()  # a link keeps pointing at the model
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: there is no folder {target.parent}")
    old = target.stat().st_mode if target.exists() else None
    if old is not None and not stat.S_ISREG(old):
        raise OSError(f"cannot save to {path}: it is not a regular file; give a file's name")
    if old is not None and not os.access(target, os.W_OK):
        raise PermissionError(f"cannot save to {path}: it is read-only")
    mode = 0o666 if old is None else stat.S_IMODE(old)
    draft = target.with_name(f".hmrnn-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old is not None:
            draft.chmod(mode)  # the umask may have cleared some of it
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def step_to_json(step: Step | None) -> object:
    if isinstance(step, np.timedelta64):
        return {"count": int(step.astype(np.int64)), "unit": np.datetime_data(step.dtype)[0]}
    return step


def step_from_json(step: float | str | dict[str, Any] | None) -> StepLike:
    return np.timedelta64(step["count"], step["unit"]) if isinstance(step, dict) else step


def save(
    path: str | os.PathLike[str],
    arrays: tuple[Array, ...],
    labels: Labels | None,
    step: Step | None,
) -> None:
    header = {"format": FORMAT, "version": VERSION, "labels": labels, "step": step_to_json(step)}
    with _replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        with archive.open(HEADER, "w") as member:
            member.write(json.dumps(header).encode())
        for name, array in zip(ARRAYS, arrays, strict=True):
            with archive.open(name, "w", force_zip64=array.nbytes > 2**30) as member:
                np.save(member, array, allow_pickle=False)


def _read(archive: zipfile.ZipFile, build: Callable[..., Model]) -> Model:
    header = json.loads(archive.read(HEADER)) if HEADER in archive.namelist() else None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ValueError("HMM.save did not write it")
    if header["version"] not in range(1, VERSION + 1):
        raise ValueError(
            f"its format is version {header['version']}, and this hmrnn reads up to version "
            f"{VERSION}; upgrade hmrnn"
        )
    step = None if header["version"] == 1 else step_from_json(header["step"])
    # Reading a member whole checks its CRC.
    arrays = [np.load(io.BytesIO(archive.read(name)), allow_pickle=False) for name in ARRAYS]
    return build(*arrays, dtype=arrays[0].dtype.name, labels=header["labels"], step=step)


def load(path: str | os.PathLike[str], build: Callable[..., Model]) -> Model:
    """The model that `build`, which checks its arguments as `HMM` does, makes of the file."""
    with Path(path).open("rb") as file:
        zipped = file.read(2) == b"PK"
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, build)
        except (ValueError, TypeError) as error:
            raise ValueError(f"cannot load {path}: {error}") from None
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, OSError, RuntimeError) as error:
            reason = "it is damaged" if zipped else "HMM.save did not write it"
            raise ValueError(f"cannot load {path}: {reason}, or it is cut short") from error
