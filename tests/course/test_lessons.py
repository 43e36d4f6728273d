"""The lessons as files. nbval runs them; this checks the form in which they are committed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import cltutor as ct
from cltutor.core import resources

ROOT = Path(__file__).parents[2]
LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))
MACHINE_PATH = re.compile(r"(?<![\w.])/(?:home|root|tmp|usr|opt|var|work|Users)/|site-packages")
PROJECT_FILE = re.compile(r"`((?:cltutor|kernels|scripts|tests|docs|benchmarks)/[\w./-]*)`")


@pytest.fixture(scope="module", params=LESSONS, ids=lambda path: path.stem)
def lesson(request):
    notebook = nbformat.read(request.param, as_version=4)
    nbformat.validate(notebook)
    notebook.number = int(request.param.name[:2])
    return notebook


def get_cells(lesson, kind):
    return [cell for cell in lesson.cells if cell.cell_type == kind]


def get_outputs(lesson):
    return [output for cell in get_cells(lesson, "code") for output in cell.outputs]


def get_prose(lesson):
    return "\n".join(cell.source for cell in get_cells(lesson, "markdown"))


def test_there_are_twenty_three_lessons():
    assert [int(path.name[:2]) for path in LESSONS] == list(range(1, 24))


def test_lesson_was_run_from_top_to_bottom(lesson):
    counts = [cell.execution_count for cell in get_cells(lesson, "code")]
    assert counts == list(range(1, len(counts) + 1))
    for output in get_outputs(lesson):
        assert output.output_type != "error"
        assert output.get("name") != "stderr", output.text


def test_lesson_holds_nothing_from_the_session_that_ran_it(lesson):
    text = nbformat.writes(lesson)
    assert "widgets" not in lesson.metadata
    assert "application/vnd.jupyter.widget" not in text
    assert not MACHINE_PATH.search(text)


def test_lesson_has_a_static_picture(lesson):
    assert any("image/svg+xml" in output.get("data", {}) for output in get_outputs(lesson))


def test_lesson_has_its_own_exercises_unchanged_and_once(lesson):
    sources = [cell.source.strip() for cell in get_cells(lesson, "code")]
    for name, exercise in ct.exercises.items():
        assert sources.count(exercise.cell.strip()) == (exercise.lesson == lesson.number), name


def test_a_folded_output_opens_with_a_line_that_is_not_all_of_it(lesson):
    """JupyterLab shows the first line of a folded output, so the answer must come later."""
    for cell in get_cells(lesson, "code"):
        if cell.metadata.get("jupyter", {}).get("outputs_hidden"):
            first, *rest = cell.outputs
            assert first.output_type == "stream", cell.source
            assert rest or len(first.text.splitlines()) > 1, cell.source


def test_links_and_named_files_exist(lesson):
    links = re.findall(r"\]\((?!http|#)([\w./-]+\.\w+)[^)\s]*\)", get_prose(lesson))
    assert [link for link in links if not (ROOT / "notebooks" / link).exists()] == []
    paths = PROJECT_FILE.findall(get_prose(lesson))
    assert paths
    assert [name for name in paths if not (ROOT / name).exists()] == []


def test_lesson_has_its_number_and_leads_to_the_next(lesson):
    assert lesson.cells[0].source.startswith(f"# {lesson.number}. ")
    for following in LESSONS[lesson.number : lesson.number + 1]:
        assert f"]({following.name})" in get_prose(lesson)


def test_a_changed_kernel_result_fails_a_lesson(tmp_path):
    """With a copy of the package whose forget gate is scaled, lesson 9 stops at its first LSTM."""
    package = shutil.copytree(Path(ct.__file__).parent, tmp_path / "cltutor")
    kernels = shutil.copytree(
        resources.KERNEL_DIRECTORY, package / "data/kernels", dirs_exist_ok=True
    )
    gates = kernels / "lstm" / "lstm_gates.h"
    original = gates.read_text("utf-8")
    assert "forget_gate * cell" in original
    gates.write_text(original.replace("forget_gate * cell", "0.9f * forget_gate * cell"), "utf-8")
    notebook = shutil.copy(LESSONS[8], tmp_path)

    command = [sys.executable, "-m", "pytest", "-x", "--nbval", "--nbval-current-env", notebook]
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONUTF8": "1"}
    process = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8"
    )
    assert "1 failed, 1 passed" in process.stdout, process.stdout + process.stderr
    assert "AssertionError" in process.stdout
