"""Whatever happens to the store of builds, a kernel gives the right answer."""

import ctypes
import errno
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from hmrnn_core.kernels.compile import machine_code, store
from hmrnn_core.kernels.compile.builds import Program
from hmrnn_core.kernels.compile.target import host_target
from tests.support import processes, small_kernel


def flip_a_bit(content, at):
    return content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]


DAMAGES = {
    "emptied": lambda _: b"",
    "cut_short": lambda content: content[: len(content) // 2],
    "cut_to_its_checksum": lambda content: content[: store.CHECKSUM_BYTES],
    "zeroed_in_part": lambda content: content[:32] + bytes(200) + content[232:],
    "bit_flipped": lambda content: flip_a_bit(content, len(content) // 2),
    "checksum_flipped": lambda content: flip_a_bit(content, 3),
}
ALL_STAGES = {"lower": 1, "generate": 2}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HMRNN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def use_both_builds():
    """Check the small kernel's answers, as a new process gets them. Returns the stages that ran."""
    stages = Counter()

    def counted(function):
        return lambda *arguments: stages.update([function.__name__]) or function(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Program, "lower", counted(Program.lower))
        patch.setattr(machine_code, "generate", counted(machine_code.generate))
        program = small_kernel.new_program()
        assert small_kernel.call(program, program.address) == small_kernel.ANSWER
        address = program.specialise(small_kernel.CONSTANTS)
        assert small_kernel.call(program, address, n_terms=0) == small_kernel.ANSWER
    return stages


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_what_is_cached_is_not_built_again(folder):
    assert use_both_builds() == ALL_STAGES
    assert len(files_in(folder)) == 3
    assert not use_both_builds()


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_entries_are_rebuilt(damage, folder):
    use_both_builds()
    for path, content in files_in(folder).items():
        path.write_bytes(DAMAGES[damage](content))
    assert use_both_builds() == ALL_STAGES
    assert not use_both_builds()


def test_an_entry_under_the_name_of_another_is_rebuilt(folder):
    use_both_builds()
    shutil.copy(*sorted(folder.rglob("*.o")))
    assert use_both_builds() == {"generate": 1}


def test_a_damaged_shipped_entry_is_rebuilt_into_the_cache(folder, tmp_path, monkeypatch):
    use_both_builds()
    monkeypatch.setattr(store, "SHIPPED", folder.rename(tmp_path / "shipped"))
    assert not use_both_builds()
    (general,) = store.SHIPPED.rglob("small.o")
    general.write_bytes(DAMAGES["bit_flipped"](general.read_bytes()))
    assert use_both_builds() == {"generate": 1}
    assert [path.name for path in files_in(folder)] == ["small.o"]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS], ids=["full", "read_only"])
def test_a_disk_that_refuses_to_write_costs_only_the_caching(code, folder, monkeypatch):
    def refuse(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert use_both_builds()["generate"] == 2
    assert not files_in(folder)


def test_a_folder_that_cannot_be_made_costs_only_the_caching(folder):
    folder.write_text("a file is in the way")
    assert use_both_builds()["generate"] == 2


def test_a_read_only_folder_costs_only_the_caching(folder):
    folder.mkdir(mode=0o555)
    assert use_both_builds()["generate"] == 2


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """A copy of kernels/, which the store takes for the real one."""
    ignored = shutil.ignore_patterns("built", "__pycache__")
    copy = shutil.copytree(store.SOURCES, tmp_path / "kernels", ignore=ignored)
    monkeypatch.setattr(store, "SOURCES", copy)
    assert store.digest_sources() == store.VERSION
    return copy


def edit(path):
    with path.open("a") as file:
        file.write("# edited\n")


def test_an_edit_changes_the_digest_unless_it_is_to_cuda_code(sources):
    (sources / "new/deeper").mkdir(parents=True)
    for path in [*sources.rglob("*.py"), sources / "new/deeper/added.py"]:
        before = store.digest_sources()
        edit(path)
        is_cuda = path.is_relative_to(sources / "cuda")
        assert (store.digest_sources() == before) == is_cuda, path


def test_the_hidden_files_of_editors_are_no_sources(sources):
    before = store.digest_sources()
    (sources / "sweep/.#forward.py").symlink_to("nowhere")
    (sources / ".checkpoints").mkdir()
    (sources / ".checkpoints/copy.py").write_text("x = 1")
    assert store.digest_sources() == before


def test_an_edit_to_cuda_code_changes_the_digest_of_cuda_builds(sources):
    before = store.digest_sources(with_cuda=True)
    edit(sources / "cuda/machine.py")
    assert store.digest_sources(with_cuda=True) != before


def test_entries_of_other_sources_are_not_used(folder, sources, monkeypatch):
    use_both_builds()
    edit(sources / "sweep/forward.py")
    monkeypatch.setattr(store, "VERSION", store.digest_sources())
    assert use_both_builds() == ALL_STAGES


def test_nothing_is_kept_once_the_sources_have_changed_under_a_process(folder, sources):
    edit(sources / "sweep/forward.py")
    use_both_builds()
    assert not files_in(folder)


def test_the_package_has_every_general_build_for_this_cpu():
    program = (
        "from hmrnn_core.kernels.compile import catalog, target;"
        "print(catalog.missing_from_package([target.host_target()]))"
    )
    assert processes.run_python("-c", program).strip() == "[]", "run `make kernels`"


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("nm"), reason="needs Linux's nm")
def test_shipped_objects_need_only_the_c_library(tmp_path):
    """So they depend on no version of Numba or Python."""
    shipped = store.SHIPPED / store.VERSION
    objects = []
    for number, path in enumerate(shipped.rglob("*.o")):
        objects.append(tmp_path / f"{number}.o")
        objects[-1].write_bytes(store.read(path.relative_to(shipped).as_posix()))
    assert any((shipped / host_target().name).glob("sweep-*.o"))
    listing = subprocess.run(["nm", "-u", *objects], capture_output=True, text=True, check=True)
    needed = {line.split()[1] for line in listing.stdout.splitlines() if " U " in line}
    c_library = ctypes.CDLL("libm.so.6")  # whose handle finds libc's symbols too
    assert needed
    assert not {name for name in needed if not hasattr(c_library, name)}
