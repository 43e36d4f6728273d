"""Driver discovery, and its error messages. Each case needs a new process."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cltutor.opencl import drivers, icd_setup

linux_only = pytest.mark.skipif(
    sys.platform != "linux" or Path(sys.prefix, "conda-meta").exists(),
    reason="hides Linux's drivers, which conda's loader would still find",
)
needs_bundled_driver = pytest.mark.skipif(
    not icd_setup.find_bundled_driver(), reason="needs Intel's runtime"
)

SET_PREFIX = """
import sysconfig
get_path = sysconfig.get_path
sysconfig.get_path = lambda name, *a, **k: {!a} if name == "data" else get_path(name, *a, **k)
"""
HIDE_BUNDLED_DRIVER = SET_PREFIX.format("nonexistent")
RUN_FIRST_OP = """
import cltutor as ct
try:
    print(ct.tensor([1, 2])[::-1].numpy())
except ct.Error as error:
    print(error)
"""


@pytest.fixture
def run_python():
    """A function that runs code in a process that selects its own driver, and returns stdout."""

    def run_code(code, **variables):
        environment = {k: v for k, v in os.environ.items() if k != "PYOPENCL_CTX"}
        environment |= {name: str(value) for name, value in variables.items()}
        command = [sys.executable, "-X", "utf8", "-c", code]
        process = subprocess.run(
            command, env=environment, capture_output=True, encoding="utf-8", input=""
        )
        assert process.returncode == 0, process.stderr
        assert "Traceback" not in process.stderr, process.stderr
        return process.stdout

    return run_code


@pytest.fixture
def hidden_drivers(tmp_path):
    """Environment variables under which the loader finds no driver."""
    return {"OCL_ICD_VENDORS": tmp_path, "OCL_ICD_FILENAMES": ""}


@pytest.fixture
def set_unsupported_prefix(tmp_path):
    """Code that makes cltutor find Intel's driver under a path with a space and an accent."""
    driver, prefix = icd_setup.find_bundled_driver(), tmp_path / "mes études"
    if sys.platform == "win32":
        shutil.copytree(driver.parent, prefix / "Library/bin")
    else:
        (prefix / "lib").mkdir(parents=True)
        for sibling in set(driver.parent.iterdir()) - {driver}:
            (prefix / "lib" / sibling.name).symlink_to(sibling)
        shutil.copy(driver, prefix / "lib")
    yield SET_PREFIX.format(str(prefix))
    shutil.rmtree(tmp_path)  # pytest would keep several hundred MB


def test_import_loads_neither_jupyter_nor_a_driver(run_python):
    modules = "{'pyopencl', 'IPython', 'ipywidgets', 'onnx', 'torch', 'clang'}"
    assert run_python(f"import sys, cltutor; print(sys.modules.keys() & {modules})") == "set()\n"


@linux_only
@needs_bundled_driver
def test_import_sets_one_variable_and_writes_no_file(run_python, set_unsupported_prefix, tmp_path):
    code = """
import os
os.environ.clear()
os.environ["HOME"] = {!r}
import cltutor
print(*os.environ)
"""
    output = run_python(set_unsupported_prefix + code.format(str(tmp_path / "home")))
    assert output == "HOME OCL_ICD_FILENAMES\n"
    assert not (tmp_path / "home").exists()


@linux_only
def test_a_missing_driver_error_names_the_install_command(run_python, hidden_drivers):
    output = run_python(HIDE_BUNDLED_DRIVER + RUN_FIRST_OP, **hidden_drivers)
    assert "No OpenCL device works" in output
    assert "apt install pocl-opencl-icd" in output


@linux_only
def test_a_driver_that_does_not_load_is_reported_or_skipped(run_python, tmp_path):
    broken = tmp_path / "libbroken.so"
    broken.write_text("not a library")
    variables = {"OCL_ICD_VENDORS": tmp_path, "OCL_ICD_FILENAMES": broken}
    assert f"{broken} does not load" in run_python(HIDE_BUNDLED_DRIVER + RUN_FIRST_OP, **variables)
    if icd_setup.find_bundled_driver():
        assert run_python(RUN_FIRST_OP, **variables) == "[2 1]\n"


@needs_bundled_driver
def test_the_bundled_driver_works_after_pyopencl_found_no_platform(run_python, hidden_drivers):
    query = "import pyopencl as cl\ntry: cl.get_platforms()\nexcept cl.Error: pass"
    assert run_python(query + RUN_FIRST_OP, PYOPENCL_CTX="intel", **hidden_drivers) == "[2 1]\n"


@linux_only
@needs_bundled_driver
def test_the_bundled_driver_runs_from_a_path_with_a_space(
    run_python, set_unsupported_prefix, hidden_drivers, tmp_path
):
    code = set_unsupported_prefix + RUN_FIRST_OP
    for _ in ("creates the copy", "reuses the copy"):
        assert run_python(code, CLTUTOR_CACHE=tmp_path / "cache", **hidden_drivers) == "[2 1]\n"
    (tmp_path / "file").touch()
    for cache in (tmp_path / "my cache", tmp_path / "file"):
        assert "Set CLTUTOR_CACHE" in run_python(code, CLTUTOR_CACHE=cache, **hidden_drivers)


@pytest.mark.skipif(sys.platform != "win32", reason="a limitation of Intel's Windows driver")
@needs_bundled_driver
def test_the_bundled_driver_runs_from_a_non_ascii_path(
    run_python, set_unsupported_prefix, hidden_drivers, tmp_path
):
    assert run_python(set_unsupported_prefix + RUN_FIRST_OP, **hidden_drivers) == "[2 1]\n"
    disable_short_names = "import ctypes; ctypes.windll.kernel32.GetShortPathNameW = lambda *_: 0"
    code = disable_short_names + set_unsupported_prefix + RUN_FIRST_OP
    ascii_cache = icd_setup._to_supported_path(tmp_path / "cache")  # TEMP may have an accent too
    assert run_python(code, CLTUTOR_CACHE=ascii_cache, **hidden_drivers) == "[2 1]\n"
    assert "Set CLTUTOR_CACHE" in run_python(code, CLTUTOR_CACHE=tmp_path / "é", **hidden_drivers)


def test_every_driver_works_without_a_cache_directory(run_python, tmp_path):
    (tmp_path / "file").touch()  # not even root can create a directory in it
    code = """
import cltutor as ct
for device in ct.devices():
    ct.use(device)
    print(ct.tensor([1, 2])[::-1].numpy())
"""
    output = run_python(code, XDG_CACHE_HOME=tmp_path / "file" / "cache")
    assert output == "[2 1]\n" * len(drivers.devices()) != ""


def test_a_device_that_cannot_build_is_skipped(run_python):
    if sum(device.kind != "simulator" for device in drivers.devices()) < 2:
        pytest.skip("needs a second driver, such as PoCL")
    code = """
import cltutor as ct
from cltutor.opencl import context, drivers
valid_source, probed_devices = context._PROBE, []
def fail_first_probe(self, probe=context.Context.probe):
    context._PROBE = valid_source if probed_devices else "does not build"
    probed_devices.append(self.device)
    probe(self)
context.Context.probe = fail_first_probe
print(drivers.current_device() is probed_devices[1], ct.tensor([1, 2])[::-1].numpy())
"""
    assert run_python(code) == "True [2 1]\n"


def test_tensors_and_weights_follow_a_change_of_device(run_python):
    code = """
import cltutor as ct
t, lstm = ct.tensor([[[1.0]]], "yfb"), ct.LSTM([[[0.5], [3], [2], [1]]], [[[0]] * 4])
for device in ct.devices():
    ct.use(device)
    print(f"{lstm(t[::-1], cell=[[[2]]])[1].numpy().item():.5f}")
"""
    assert set(run_python(code).split()) == {"0.93104"}


def test_an_invalid_pyopencl_ctx_raises_instead_of_prompting(run_python):
    output = run_python(RUN_FIRST_OP, PYOPENCL_CTX="nonexistent")
    assert "PYOPENCL_CTX=nonexistent names no device" in output


@pytest.mark.parametrize(
    ("system", "machine", "expected"),
    [
        ("darwin", "arm64", "conda env create -f environment.yml"),
        ("linux", "aarch64", "apt install pocl-opencl-icd"),
        ("win32", "AMD64", "pip install intel-opencl-rt"),
    ],
)
def test_install_instructions_match_the_system(system, machine, expected, monkeypatch):
    monkeypatch.setattr(icd_setup, "find_bundled_driver", lambda: None)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(sys, "platform", system)
    assert expected in icd_setup.get_install_instructions()


@linux_only
@needs_bundled_driver
@pytest.mark.parametrize("file_name", ["binary", "info"])
def test_a_corrupt_program_cache_is_ignored(file_name, run_python, tmp_path):
    variables = {"XDG_CACHE_HOME": tmp_path, "PYOPENCL_CTX": "intel"}
    run_python(RUN_FIRST_OP, **variables)
    paths = list(tmp_path.rglob(file_name))
    assert paths
    for path in paths:
        path.write_bytes(path.read_bytes()[:20])
    assert run_python(RUN_FIRST_OP, **variables) == "[2 1]\n"
