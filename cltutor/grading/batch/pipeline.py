"""Grade a class, from its submitted files to the CSV files and the feedback pages."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from cltutor.core.errors import ArgumentError, Error
from cltutor.grading.batch import discovery, feedback_pages, gradebook, report
from cltutor.grading.batch.attempts import NotebookFormatError, read_attempts
from cltutor.grading.batch.discovery import FileKind
from cltutor.grading.batch.grader import Grader, ResultStatus
from cltutor.grading.batch.outputs import Outputs, translate_write_errors
from cltutor.grading.batch.results import Result, grade_student
from cltutor.grading.batch.roster import read_roster
from cltutor.grading.batch.students import Student, identify_students
from cltutor.grading.exercise import Exercise


def grade_class(
    source: Path,
    output_path: Path,
    exercises: Mapping[str, Exercise],
    *,
    roster_path: Path | None = None,
    assignment_paths: Sequence[Path] = (),
    excluded_paths: Sequence[Path] = (),
) -> None:
    """Grade the directory or zip `source`. If a result is an error, write all, and then raise."""
    if not source.exists():
        raise ArgumentError(f"{source} does not exist. Name the submissions' directory or zip")
    outputs = Outputs(output_path)
    outputs.check_writable()
    roster = read_roster(roster_path) if roster_path else None
    assigned = _read_assignment(assignment_paths, exercises)

    own_paths = [output_path, roster_path, *assignment_paths, *excluded_paths]
    excluded = {path.parent.resolve() / path.name for path in own_paths if path}
    files = discovery.find_files(
        source.resolve(), lambda path: path in excluded or outputs.is_output(path)
    )
    if not any(file.kind in (FileKind.NOTEBOOK, FileKind.UNREADABLE) for file in files):
        raise ArgumentError(f"there is no .ipynb file in or under {source}")
    students = identify_students(files, roster)
    report.print_students(students, has_roster=roster is not None)

    if not assignment_paths:
        submitted = {attempt.exercise for file in files for attempt in file.attempts}
        assigned = [name for name in exercises if name in submitted]
    grader, results = Grader(exercises), {}
    for student in tqdm(students, unit="student", leave=False, disable=None):
        # A misspelt name gets a row for its author, and is not assigned to the whole class.
        attempted = (attempt.exercise for file in student.files for attempt in file.attempts)
        unknown = [name for name in dict.fromkeys(attempted) if name not in exercises]
        names = assigned if assignment_paths else assigned + unknown
        results[student] = grade_student(student, names or [""], grader)

    points = {name: exercises[name].points for name in assigned}
    with translate_write_errors(output_path):
        _write_outputs(outputs, results, points)
    report.print_ungraded_files(files, results)
    all_results = [result for group in results.values() for result in group]
    print(
        f"Graded {report.format_count(len(students), 'student')} on "
        f"{report.format_assignment(points)}: {report.format_statuses(all_results)}."
        f"\nWrote {outputs.grades}, {outputs.totals} and {outputs.feedback_directory}."
    )
    if errors := [r.outcome for r in all_results if r.outcome.status is ResultStatus.ERROR]:
        raise Error(
            f"{report.format_count(len(errors), 'row')} got the status 'error'. The first: "
            f"{errors[0].reason}\nRemove the cause (cltutor doctor may name it), and grade again"
        )


def _read_assignment(paths: Sequence[Path], exercises: Mapping[str, Exercise]) -> list[str]:
    assigned = []
    for path in paths:
        try:
            names = [attempt.exercise for attempt in read_attempts(path.read_bytes())]
        except (OSError, NotebookFormatError) as error:
            raise ArgumentError(f"cannot read the assignment notebook {path}: {error}") from None
        if not names:
            raise ArgumentError(f"the assignment notebook {path} has no exercise cells")
        if unknown := [name for name in names if name not in exercises]:
            raise ArgumentError(
                f"{path} assigns the unknown exercise {unknown[0]!r}. "
                "If it is your own, pass --exercises FILE"
            )
        assigned += names
    return list(dict.fromkeys(assigned))


def _write_outputs(
    outputs: Outputs, results: Mapping[Student, Sequence[Result]], points: Mapping[str, float]
) -> None:
    records = [
        gradebook.make_grade_record(student.name, result, points.get(result.exercise, 0))
        for student, group in results.items()
        for result in group
    ]
    grades = outputs.update_table(outputs.grades, gradebook.GRADES, records)
    report.print_edits(outputs.grades.name, grades.rows)
    groups = gradebook.group_by_student(grades.rows)

    stems = feedback_pages.choose_file_stems([student.name for student in results])
    directory, page_paths = outputs.feedback_directory, {}
    for student, group in results.items():
        outcomes = {result.exercise: result.outcome for result in group}
        name = student.name
        html = feedback_pages.render_page(name, groups[name], outcomes, points)
        path = feedback_pages.write_page(directory, stems[name], html)
        page_paths[name] = f"{directory.name}/{path.name}"
        if path.stem != stems[name]:
            print(f"Kept your edits in {stems[name]}.html. The new page is {path.name}.")

    totals = gradebook.make_total_records(groups, sum(points.values()), page_paths)
    merged = outputs.update_table(outputs.totals, gradebook.TOTALS, totals)
    report.print_edits(outputs.totals.name, merged.rows)
