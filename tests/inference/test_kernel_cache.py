"""Compiled kernels stay outside the package, follow its source, and need no writable folder."""

import os
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT

CALLEE = "from causal_gym.inference.jit import kernel\n@kernel\ndef answer():\n    return {}\n"
PROGRAM = """
from causal_gym.inference.callee import answer
from causal_gym.inference.jit import compiled, kernel

@kernel
def caller():
    return answer()

print(caller(), sum(compiled(caller).stats.cache_hits.values()))
"""


@pytest.fixture
def install(tmp_path):
    """A package with nothing but the compiler's set-up, a kernel, and a program whose own kernel calls that one."""
    folder = tmp_path / "site" / "causal_gym" / "inference"
    folder.mkdir(parents=True)
    for package in (folder, folder.parent):
        (package / "__init__.py").touch()
    shutil.copy(ROOT / "causal_gym" / "inference" / "jit.py", folder)
    (tmp_path / "site" / "program.py").write_text(PROGRAM)

    def run(answer, home):
        (folder / "callee.py").write_text(CALLEE.format(answer))
        environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        environment |= {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
        command = [sys.executable, "-B", tmp_path / "site" / "program.py"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


def test_kernels_are_cached_elsewhere_until_one_that_they_call_changes(install, tmp_path):
    assert [install(answer, tmp_path / "home") for answer in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
    assert {path.suffix for path in (tmp_path / "site").rglob("*") if path.is_file()} == {".py"}


def test_no_writable_folder_is_needed(install, tmp_path):
    (tmp_path / "a file").touch()
    assert install(1, tmp_path / "a file") == ["1", "0"]
    assert not list(tmp_path.rglob("*.nbi"))
