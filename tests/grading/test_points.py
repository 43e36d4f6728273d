"""Points in verdicts, progress, the students' copy and the gradebook."""

import json

import pytest
from submissions import grade_directory, make_notebook, read_rows, write_files

import cltutor as ct
from cltutor.cli.main import main
from cltutor.course import load_release, prediction
from cltutor.grading.registry import load_exercises

WEIGHTS = 'import cltutor as ct\nct.exercises["predict_rounds"].set_points(0.5)\n'
HOMEWORK = f'''{WEIGHTS}
from cltutor.course import prediction

@prediction(points=3)
def predict_square():
    """What is 3 squared?"""
    return 9
'''


@pytest.fixture
def homework(tmp_path):
    path = tmp_path / "homework.py"
    path.write_text(HOMEWORK)
    yield path
    ct.exercises.pop("predict_square", None)
    ct.exercises["predict_rounds"].set_points(1)


def test_verdicts_and_progress_show_points_other_than_one(homework, monkeypatch):
    monkeypatch.setenv("CLTUTOR_DATA", str(homework.parent))
    assert "point" not in repr(ct.check("predict_rounds", 6)) + repr(ct.exercises.progress(7))
    load_exercises(homework)
    for answer, points, expected in [(..., 0, "worth 3"), (8, 0, "0 of 3"), (9, 3, "3 of 3")]:
        verdict = ct.check("predict_square", answer)
        assert (verdict.points, verdict.possible_points) == (points, 3)
        assert f"({expected} points)" in repr(verdict)
        assert f"({expected} points)" in verdict._repr_html_()
    progress = ct.exercises.progress()
    assert (progress.points, progress.possible_points) == (3.5, len(ct.exercises) + 1.5)
    assert "for 3.5 of" in repr(progress)
    assert "✓ predict_square (3)" in progress._repr_html_()


def test_the_gradebook_adds_points_and_follows_a_change(homework, capsys):
    directory = homework.parent / "class"
    answers = 'ct.check("predict_rounds", 6)', 'ct.check("predict_square", 9)'
    write_files(
        directory, {"ann.ipynb": make_notebook(*answers), "bob.ipynb": make_notebook(answers[0])}
    )
    for text, expected in [
        (HOMEWORK.replace(WEIGHTS, "").replace("points=3", ""), [("2", "2"), ("1", "2")]),
        (HOMEWORK, [("3.5", "3.5"), ("0.5", "3.5")]),
    ]:
        homework.write_text(text)
        rows = grade_directory(directory, "--exercises", homework)
        totals = read_rows(directory / "grades-totals.csv")
        assert [(row["points"], row["possible"]) for row in totals] == expected
    assert [row["points"] for row in rows.values()] == ["0.5", "3", "0.5", "0"]
    assert "2 exercises, worth 3.5 points" in capsys.readouterr().out
    page = (directory / "grades-feedback" / "bob.html").read_text("utf-8")
    assert "0.5 of 3.5" in page
    assert "0&nbsp;of&nbsp;3" in page


def test_a_file_may_only_set_points_but_is_then_not_released(homework, capsys):
    homework.write_text(WEIGHTS)
    assert main(["release", str(homework)]) == 1
    assert "none to release" in capsys.readouterr().err
    homework.write_text(WEIGHTS.replace("0.5", "2"))
    assert load_exercises(homework) == []


def test_the_students_copy_has_the_points_or_else_one(homework):
    assert main(["release", str(homework)]) == 0
    path = homework.parent / "release" / "homework.json"
    load_release(path)
    assert "recorded (worth 3 points)" in repr(ct.check("predict_square", 1))
    document = json.loads(path.read_text())
    assert document["format"] == 1
    del document["exercises"][0]["points"]
    path.write_text(json.dumps(document))
    load_release(path)
    assert ct.exercises["predict_square"].points == 1


@pytest.mark.parametrize("points", [-1, "2", None, float("nan"), float("inf")])
def test_points_must_be_a_number_from_zero(points):
    def predict_zero():
        return 0

    with pytest.raises(ct.Error, match="points of predict_zero must be a number from 0"):
        prediction(points=points)(predict_zero)
