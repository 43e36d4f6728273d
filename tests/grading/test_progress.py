"""The notebook's side: %%kernel NAME, and progress that outlasts a session."""

import os
import subprocess
import sys
import time

import pytest

import cltutor as ct
from cltutor.grading.progress import read_passed_source

PREDICTIONS = [name for name, exercise in ct.exercises.items() if exercise.kind == "prediction"]

SOLUTION = ct.exercises["add_vectors"].solution

PASS = """
import sys, cltutor as ct
for name in sys.argv[1:]:
    assert ct.check(name, ct.exercises[name].solution).passed
"""

SAVE = """
import sys
from cltutor.grading.progress import record_pass
for _ in range(100):
    record_pass("add_vectors", sys.argv[1] * 100_000)
"""

NOTEBOOK = """
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.run_cell("import cltutor as ct").raise_error()
assert "cltutor.course.catalogue" not in sys.modules and "pyopencl" not in sys.modules
import cltutor as ct
for exercise in ct.exercises.values():
    assert shell.run_cell(exercise.cell).result.status == "not yet", exercise

solution = ct.exercises["add_vectors"].solution
failure = shell.run_cell("%%kernel add_vectors\\n" + solution.replace("b[i]", "oops")).result
assert "line 6" in failure.quoted, failure  # as numbered beside the cell
assert shell.run_cell("%%kernel Add_Vectors  # my answer\\n" + solution).result.passed
assert shell.run_cell("ct.exercises['add_vectors'].trace(add_vectors)").result.access_count == 24
"""


@pytest.fixture(autouse=True)
def isolate_user_data(tmp_path, monkeypatch):
    monkeypatch.setenv("CLTUTOR_DATA", str(tmp_path / "données"))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))


def get_passed_names():
    return {name for name, has_passed in ct.exercises.progress().passed.items() if has_passed}


def test_every_cell_runs_untouched_and_a_right_one_is_remembered():
    subprocess.run([sys.executable, "-X", "utf8", "-c", NOTEBOOK], check=True, capture_output=True)
    assert get_passed_names() == {"add_vectors"}
    assert ct.exercises.progress().sources == {"add_vectors": f"\n{SOLUTION}"}
    assert "✓ add_vectors  ○ guarded_relu" in repr(ct.exercises.progress(2))


def test_two_notebooks_at_once_lose_nothing():
    halves = PREDICTIONS[:10], PREDICTIONS[6:]
    notebooks = [subprocess.Popen([sys.executable, "-c", PASS, *names]) for names in halves]
    assert [notebook.wait() for notebook in notebooks] == [0, 0]
    assert get_passed_names() == set(PREDICTIONS)


def test_two_notebooks_at_once_leave_one_whole_source():
    notebooks = [subprocess.Popen([sys.executable, "-c", SAVE, letter]) for letter in "ab"]
    seen = set()
    while any(notebook.poll() is None for notebook in notebooks):
        seen.add(read_passed_source("add_vectors"))
        time.sleep(0.005)
    assert [notebook.wait() for notebook in notebooks] == [0, 0]
    assert seen <= {None, "a" * 100_000, "b" * 100_000}
    assert read_passed_source("add_vectors") in ("a" * 100_000, "b" * 100_000)


def test_a_pass_without_a_source_gains_one_that_only_another_pass_replaces(tmp_path):
    path = tmp_path / "données" / "progress" / "add_vectors.json"
    path.parent.mkdir(parents=True)
    path.write_text('{"format": 1}')
    assert (get_passed_names(), ct.exercises.progress().sources) == ({"add_vectors"}, {})
    first, second = f"// größer\n{SOLUTION}", f"// again\n{SOLUTION}"
    for answer, expected in [
        (first, first),
        (SOLUTION.replace("+ b", "- b"), first),
        (ct.exercises["add_vectors"].starter, first),
        (ct.Kernel(second), second),
    ]:
        ct.check("add_vectors", answer)
        assert path.with_suffix(".cl").read_text("utf-8") == expected
    assert path.read_text() == '{"format": 1}'


def test_only_a_checked_pass_counts_and_it_is_never_revoked():
    ct.exercises["predict_rounds"].grade(6)
    ct.check("predict_address", 0)
    assert get_passed_names() == set()
    ct.check("predict_address", 103)
    assert ct.check("predict_address", ...).status == "not yet"
    assert not ct.check("predict_address", 0).passed
    assert get_passed_names() == {"predict_address"}


def test_files_of_this_and_later_formats_count_and_stay_unchanged(tmp_path):
    directory = tmp_path / "données" / "progress"
    directory.mkdir(parents=True)
    files = {"histogram": '{"format": 1}', "predict_rounds": '{"format": 2}', "retired": "{}"}
    for name, content in files.items():
        (directory / f"{name}.json").write_text(content)
    ct.check("predict_rounds", 6)
    assert get_passed_names() == {"histogram", "predict_rounds"}
    assert {path.stem: path.read_text() for path in directory.iterdir()} == files


def test_a_directory_that_cannot_be_written_does_not_break_a_check(monkeypatch):
    monkeypatch.setenv("CLTUTOR_DATA", f"{__file__}{os.sep}inside-a-file")
    verdict = ct.check("predict_rounds", 6)
    assert verdict.passed
    assert "set CLTUTOR_DATA" in verdict.message
    assert get_passed_names() == {"predict_rounds"}
    assert "set CLTUTOR_DATA" in ct.check("add_vectors", SOLUTION).message
    assert ct.exercises.progress().sources == {"add_vectors": SOLUTION}
