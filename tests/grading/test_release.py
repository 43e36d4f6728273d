"""`cltutor release`: the students' copy works, holds no answer, and replaces nobody's edits."""

import json

import nbformat
import numpy as np
import pytest

import cltutor as ct
from cltutor.cli.main import main
from cltutor.course import load_release
from cltutor.grading.cells import read_cell

SOLUTION_LINE = "out[i] = k * tile[get_local_id(0)] + SHIFT;"
HOMEWORK = f'''
import cltutor as ct
from cltutor.course import Budget, Case, Output, distinct, kernel_exercise, prediction

SOURCE = """
//: hint Größe doesn't matter.
// out = k * x + SHIFT
__kernel void affine(__global const double* x, __local double* tile, __global double* out, long k)
{{
    const int i = get_global_id(0);
    tile[get_local_id(0)] = x[i];
//: solution
    {SOLUTION_LINE}
//: starter
    // Your line.
//: end
}}
"""

@kernel_exercise(2, 6, 7394, source=SOURCE)
def affine(rng, n):
    x = rng.random(n)
    out = Output(3 * x + 1, 1e-12, mistakes={{"A private remark.": 3 * x}})
    budgets = [Budget("reads", "x", n, "Read x once.")]
    tile = ct.local_memory(16)
    return Case(n, 2, x=x, tile=tile, out=out, k=3, defines={{"SHIFT": 1}}, budgets=budgets)

@prediction("Count them.", mistakes={{"One too many.": 918274}})
def predict_count():
    """How many?"""
    return 918273
'''


@pytest.fixture
def homework(tmp_path):
    path = tmp_path / "wöche 1.py"
    path.write_text(HOMEWORK, "utf-8-sig", newline="\r\n")
    yield path
    for name in ("affine", "predict_count"):
        ct.exercises.pop(name, None)


def get_output_paths(homework):
    return [homework.parent / "release" / f"wöche 1{suffix}" for suffix in (".ipynb", ".json")]


def test_the_students_copy_checks_examples_and_records_predictions(homework, monkeypatch):
    assert main(["release", str(homework)]) == 0
    teachers = ct.exercises["affine"]
    notebook = nbformat.read(get_output_paths(homework)[0], as_version=4)
    nbformat.validate(notebook)
    setup, kernel_cell, prediction_cell = (cell.source for cell in notebook.cells[1:])
    monkeypatch.chdir(homework.parent / "release")
    exec(setup, {})

    starter = read_cell(kernel_cell).source
    assert ct.check("affine", starter).status == "not yet"
    assert 'ct.check("predict_count", ...)' in prediction_cell
    assert ct.check("predict_count", ...).status == "not yet"
    assert {ct.check("predict_count", n).status for n in (918273, 918274, 0)} == {"recorded"}

    for line, status in [
        (SOLUTION_LINE, "passed the examples"),
        (f"if (i < 6) {SOLUTION_LINE}", "passed the examples"),
        ("out[i] = (float)(k * tile[get_local_id(0)] + SHIFT);", "failed"),
        ("out[i] = k * x[i] + SHIFT;", "failed"),  # over the budget
    ]:
        answer = starter.replace("// Your line.", line)
        verdict = ct.check("affine", answer)
        assert (verdict.status, verdict.passed) == (status, False)
        assert "Größe" in verdict._repr_html_()
        assert "Solution" not in verdict._repr_html_()
        assert teachers.grade(answer).passed == (line == SOLUTION_LINE)
    assert "affine" not in ct.exercises.progress().passed


def test_the_students_copy_holds_no_answer(homework):
    assert main(["release", str(homework)]) == 0
    paths = get_output_paths(homework)
    assert sorted(paths[0].parent.iterdir()) == paths
    original = [path.read_text() for path in paths]
    for secret in ("k * tile", "918273", "918274", "7394", "private remark", "One too many"):
        assert secret not in "".join(original)
    graded = ct.exercises["affine"].make_cases(seed=0)[1].arguments["x"]
    load_release(paths[1])
    assert not np.isin(ct.exercises["affine"].case().arguments["x"], graded).any()

    # Other answers give the same bytes, so no hash of them is there either.
    changed = HOMEWORK.replace("918273", "5").replace("k * tile", "1 * k * tile")
    homework.write_text(changed.replace("7394", "10"), "utf-8")
    assert main(["release", str(homework)]) == 0
    assert [path.read_text() for path in paths] == original


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("+ SHIFT;", "- SHIFT;", "the solution of affine does not pass"),
        ("+ SHIFT;", "+ SHIFT", "the solution of affine does not build"),
        ("// Your line.", f"{SOLUTION_LINE} // Your line.", "the starter of affine passes"),
        ("rng.random(n)", "rng.randum(n)", "cannot make the cases of affine"),
        ("\n@", "\n# @", "defines no exercise"),
    ],
)
def test_a_faulty_exercise_is_not_released(homework, capsys, old, new, expected):
    homework.write_text(HOMEWORK.replace(old, new), "utf-8")
    assert main(["release", str(homework)]) == 1
    assert expected in capsys.readouterr().err
    assert not any(path.exists() for path in get_output_paths(homework))


def test_an_edited_file_is_never_replaced(homework, capsys):
    assert main(["release", str(homework)]) == 0
    for path in get_output_paths(homework):
        original = path.read_text()
        edited = original.replace("How many?", "How many, exactly?")
        path.write_text(edited)
        assert main(["release", str(homework)]) == 1
        assert f"{path} has been edited" in capsys.readouterr().err
        assert path.read_text() == edited
        path.write_text(original)


def test_an_unwritable_directory_is_named(homework, capsys):
    assert main(["release", str(homework), "-o", str(homework / "inside-a-file")]) == 1
    assert "Name another directory with -o" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, "belongs in the notebook's directory"),
        ('{"format": 1, "exerc', "is damaged"),
        (json.dumps({"format": 3}), "has format 3"),
    ],
)
def test_an_unreadable_copy_is_named(tmp_path, content, expected):
    if content:
        (tmp_path / "homework.json").write_text(content)
    with pytest.raises(ct.Error, match=expected):
        load_release(tmp_path / "homework.json")
