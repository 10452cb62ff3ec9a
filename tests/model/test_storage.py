"""`HMM.save` and `HMM.load`."""

import datetime as dt
import io
import json
import os
import pickle
import stat
import zipfile
from pathlib import Path

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import cases

VERSION_1 = Path(__file__).parents[1] / "stored" / "model-v1.npz"  # never to be written again
MODEL = hmrnn.HMM(*cases.SMALL)


@pytest.fixture
def file(tmp_path):
    MODEL.save(tmp_path / "model")
    return tmp_path / "model"


def bits(model):
    arrays = model.initial, model.transition, model.emission
    return [(a.dtype, a.shape, a.tobytes()) for a in arrays], repr((model.labels, model.step))


def replace_member(file, name, content):
    with zipfile.ZipFile(file) as archive:
        members = {each: archive.read(each) for each in archive.namelist()} | {name: content}
    with zipfile.ZipFile(file, "w") as archive:
        for each in members.items():
            archive.writestr(*each)


@pytest.mark.parametrize(
    "labels", [None, (True, 2, 2.5), ("1", 1.0, 10**30), ("\0", "é\ud800", '"$')], ids=ascii
)
def test_round_trip(file, labels, dtype):
    case = cases.rounded(cases.HARD["subnormal_parameters"], dtype)
    model = hmrnn.HMM(*case.parameters, dtype=dtype, labels=labels)
    model.save(str(file))
    assert bits(hmrnn.HMM.load(str(file))) == bits(model)
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    "step",
    [2**62 + 1, 0.1, "quarter", dt.timedelta(weeks=2), np.timedelta64(1500, "ns")],
    ids=str,
)
def test_the_step_is_kept(file, step):
    model = hmrnn.HMM(*cases.SMALL, step=step)
    model.save(file)
    assert bits(hmrnn.HMM.load(file)) == bits(model)
    assert hmrnn.HMM.load(file).step == step


def test_the_header_is_as_documented(file):
    hmrnn.HMM(*cases.SMALL, labels=["a", 1], step=dt.timedelta(weeks=1)).save(file)
    with zipfile.ZipFile(file) as archive:
        header = json.loads(archive.read("header.json"))
    step = {"count": 7, "unit": "D"}
    assert header == {"format": "hmrnn", "version": 2, "labels": ["a", 1], "step": step}


@pytest.mark.parametrize("step", [0, "week", [1], {"count": 1}, {"count": 1, "unit": "x"}], ids=str)
def test_invalid_steps_are_refused(file, step):
    header = {"format": "hmrnn", "version": 2, "labels": None, "step": step}
    replace_member(file, "header.json", json.dumps(header))
    with pytest.raises(ValueError, match="cannot load"):
        hmrnn.HMM.load(file)


def test_rows_that_rounding_took_past_the_tolerance(file):
    model = hmrnn.HMM([1 - 0.99e-6], [[1]], [[1]], dtype=np.float32)
    assert 1 - float(model.initial[0]) > 1e-6
    model.save(file)
    assert bits(hmrnn.HMM.load(file)) == bits(model)


def test_version_1_still_opens():
    expected = hmrnn.HMM(*cases.NEVER_EMITS_TWO, dtype=np.float32, labels=("é", True, 2))
    assert bits(hmrnn.HMM.load(VERSION_1)) == bits(expected)
    with np.load(VERSION_1) as archive:
        np.testing.assert_array_equal(archive["emission"], expected.emission)


@pytest.mark.parametrize(("module", "name"), [(np, "save"), (os, "fsync"), (Path, "replace")])
def test_an_interrupted_save_leaves_the_old_file(file, monkeypatch, module, name):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(module, name, interrupt)
    with pytest.raises(KeyboardInterrupt):
        hmrnn.HMM(*cases.FROZEN).save(file)
    assert bits(hmrnn.HMM.load(file)) == bits(MODEL)
    assert list(file.parent.iterdir()) == [file]


def test_permissions_and_links(file):
    ordinary = file.with_name("ordinary")
    link = file.with_name("link")
    ordinary.touch()
    assert file.stat().st_mode == ordinary.stat().st_mode
    link.symlink_to(file)
    for mode in (0o600, 0o666):
        file.chmod(mode)
        hmrnn.HMM(*cases.FROZEN).save(link)
        assert stat.S_IMODE(file.stat().st_mode) == mode
    assert link.is_symlink()
    assert hmrnn.HMM.load(file).initial[0] == 0.5


def test_places_that_cannot_hold_a_model(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe", tmp_path / "no" / "model"):
        with pytest.raises(OSError, match="cannot save"):
            MODEL.save(path)
    with pytest.raises(FileNotFoundError):
        hmrnn.HMM.load(tmp_path / "model")


def test_every_truncation_is_refused(file):
    whole = file.read_bytes()
    for size in range(len(whole)):
        file.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="cut short"):
            hmrnn.HMM.load(file)


def test_no_damaged_byte_changes_the_model(file):
    whole = file.read_bytes()
    refused = []
    for at in range(len(whole)):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 8]) + whole[at + 1 :])
        try:
            assert bits(hmrnn.HMM.load(file)) == bits(MODEL)
        except ValueError as error:
            refused.append(str(error))
    assert len(refused) > len(whole) / 2
    assert all(message.startswith("cannot load") for message in refused)


def test_foreign_files(file):
    arrays = io.BytesIO()
    np.savez(arrays, initial=MODEL.initial)
    for content in (pickle.dumps(MODEL), b"id,time\n", arrays.getvalue()):
        file.write_bytes(content)
        with pytest.raises(ValueError, match="did not write it"):
            hmrnn.HMM.load(file)


def test_a_newer_file(file):
    replace_member(file, "header.json", json.dumps({"format": "hmrnn", "version": 3}))
    with pytest.raises(ValueError, match=r"version 3.*upgrade"):
        hmrnn.HMM.load(file)


@pytest.mark.parametrize("initial", [np.array([0.6, 0.4], object), np.array([0.6, 0.6])])
def test_pickled_and_invalid_arrays_are_refused(file, initial):
    np.save(content := io.BytesIO(), initial)
    replace_member(file, "initial.npy", content.getvalue())
    with pytest.raises(ValueError, match="cannot load"):
        hmrnn.HMM.load(file)
