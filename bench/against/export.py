"""A commit's files in a scratch folder, which is kept so that its kernels compile only once."""

import io
import subprocess
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import ROOT

EXPORTS = ROOT / "build" / "against"


def _git(*arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, check=True).stdout


def resolve(revision: str) -> str:
    """The commit's hash, which unlike a branch's name always means the same files."""
    try:
        found = _git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except subprocess.CalledProcessError:
        raise ValueError(f"git knows no commit {revision!r}") from None
    return found.decode().strip()


def tree_of(commit: str) -> Path:
    tree = EXPORTS / commit
    if not tree.exists():
        EXPORTS.mkdir(parents=True, exist_ok=True)
        with (
            TemporaryDirectory(dir=EXPORTS) as scratch,
            tarfile.open(fileobj=io.BytesIO(_git("archive", commit))) as archive,
        ):
            draft = Path(scratch, "tree")  # an interrupted export is never taken for a whole one
            archive.extractall(draft, filter="data")
            draft.rename(tree)
    return tree
