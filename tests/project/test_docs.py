"""The guides' code runs, each page from top to bottom, and every link leads somewhere."""

import dataclasses
import inspect
import re

import pytest

import hmrnn_core as hmrnn
from hmrnn_core import plots
from hmrnn_core.bindings import torch as hmm
from tests.support.processes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", ["numpy.md", "frames.md", "fitting.md", "intervals.md", "hmmlearn.md", "torch.md"]
)
def test_code_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def _entries(module, names, prefix=""):
    """Each public name as the reference spells it: with its signature, if users call it."""
    for name in names:
        found = getattr(module, name)
        if inspect.ismodule(found):
            yield from _entries(found, ["fit", "together"], f"{name}.")
            continue
        made_by_us = dataclasses.is_dataclass(found) or issubclass(type(found), property)
        if made_by_us or (inspect.isclass(found) and issubclass(found, BaseException)):
            yield f"`{prefix}{name}`"
        else:
            given = inspect.signature(found).parameters.values()
            bare = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
            spelt = re.sub(r"<class '(.*?)'>", r"\1", str(inspect.Signature(bare)))
            yield f"`{prefix}{name}{spelt}`"
        if inspect.isclass(found) and not issubclass(found, tuple):
            members = [each for each in vars(found) if each[0] != "_" and each != "extra_repr"]
            # Slots are plain attributes, which the classes keep for the library's own use.
            members = [each for each in members if each not in vars(found).get("__slots__", ())]
            yield from _entries(found, members, f"{name}.")


def test_reference_has_every_public_name_and_signature():
    page = (ROOT / "docs" / "api.md").read_text()
    entries = [*_entries(hmrnn, hmrnn.__all__), *_entries(hmm, hmm.__all__)]
    entries += _entries(plots, ["convergence", "comparison", "parameters", "states"])
    assert len(entries) > 60
    assert [entry for entry in entries if entry not in page] == []
