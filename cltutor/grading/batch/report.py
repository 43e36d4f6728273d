"""What `cltutor grade` prints."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from cltutor.grading.batch.discovery import SubmittedFile, clean_name
from cltutor.grading.batch.export_names import NameSource
from cltutor.grading.batch.grader import ResultStatus
from cltutor.grading.batch.merging import MergedRow
from cltutor.grading.batch.results import Result
from cltutor.grading.batch.students import Student
from cltutor.grading.verdicts import format_points

EXAMPLE_COUNT = 3


def print_students(students: Sequence[Student], has_roster: bool) -> None:
    for source in NameSource:
        if not (group := [student for student in students if student.name_source is source]):
            continue
        print(f"Identified {format_count(len(group), 'student')} by {source}:")
        if source is NameSource.ROSTER:
            _print_items(student.name for student in group)
            continue
        _print_items(f"{s.name} ({s.files[-1].path})" for s in group[:EXAMPLE_COUNT])
        if others := group[EXAMPLE_COUNT:]:
            _print_items([f"and {'; '.join(student.name for student in others)}"])
    if has_roster and (unlisted := [s.name for s in students if not s.is_on_roster]):
        print("Graded, but with no unique match in the roster:")
        _print_items(unlisted)
    if not has_roster:
        print("If that is not your class, list the students with --roster FILE.")


def print_ungraded_files(
    files: Sequence[SubmittedFile], results: Mapping[Student, Sequence[Result]]
) -> None:
    """Name every file that gave no result, with the reason."""
    reasons = {file: file.reason for file in files}
    for student, student_results in results.items():
        sources = {result.exercise: result.file for result in student_results}
        for file in student.files:
            counted = [sources[a.exercise] for a in file.attempts if a.exercise in sources]
            if file.attempts and not counted:
                reasons[file] = "It has no assigned exercise."
            elif file.attempts and file not in counted:
                reasons[file] = "The student's answers in another notebook count instead."
    by_reason = defaultdict(list)
    for file, reason in reasons.items():
        by_reason[reason].append(file.path)
    by_reason.pop("", None)
    for reason, paths in by_reason.items():
        print(f"Not graded: {clean_name(reason)}")
        _print_items(paths)


def print_edits(file_name: str, rows: Sequence[MergedRow]) -> None:
    if edited := [row for row in rows if row.edited_columns]:
        print(f"Kept your edits in {format_count(len(edited), 'row')} of {file_name}.")
    if outdated := [(row, row.regraded) for row in rows if row.is_outdated and row.regraded]:
        print("These now grade differently. Delete a row to accept its new values:")
        _print_items(
            f"{regraded['student']} {regraded.get('exercise', '')}".strip()
            + "".join(
                f", {column} is now {regraded[column]!r:.60}" for column in row.edited_columns
            )
            for row, regraded in outdated
        )


def format_assignment(points: Mapping[str, float]) -> str:
    """`points` has the points of each assigned exercise."""
    is_weighted = any(value != 1 for value in points.values())
    worth = f", worth {format_points(sum(points.values()))} points" if is_weighted else ""
    return format_count(len(points), "exercise") + worth


def format_statuses(results: Iterable[Result]) -> str:
    counts = Counter(result.outcome.status for result in results)
    return ", ".join(f"{counts[status]} {status}" for status in ResultStatus if counts[status])


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _print_items(items: Iterable[str]) -> None:
    for item in items:
        print(f"  {clean_name(item)}")
