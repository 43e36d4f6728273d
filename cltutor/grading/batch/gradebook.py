"""The columns of the two CSV files: one row for each result, and one for each student."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from cltutor.grading.batch import tables
from cltutor.grading.batch.grader import ResultStatus
from cltutor.grading.batch.merging import MergedRow, Record, Schema
from cltutor.grading.batch.results import Result
from cltutor.grading.verdicts import format_points

MAX_REASON_LENGTH = 500
GRADES = Schema(
    columns=("student", "notebook", "exercise", "status", "points", "reason"),
    required_columns=("student", "exercise"),
    number_columns=("points",),
    # The last key finds a row whose student was renamed, by the teacher or by a new roster.
    keys=(("student", "exercise", "notebook"), ("student", "exercise"), ("notebook", "exercise")),
)
TOTALS = Schema(
    columns=("student", "points", "possible", "to_review", "feedback"),
    required_columns=("student",),
    number_columns=("points", "possible", "to_review"),
    keys=(("student",),),
)
_REVIEW_STATUSES = (ResultStatus.ERROR, ResultStatus.NOT_GRADED, ResultStatus.UNREADABLE)


def make_grade_record(student_name: str, result: Result, possible_points: float) -> Record:
    outcome = result.outcome
    reason = " ".join(outcome.reason.split())[:MAX_REASON_LENGTH]
    record = {
        "student": student_name,
        "notebook": result.file.path if result.file else "",
        "exercise": result.exercise[:MAX_REASON_LENGTH],
        "status": outcome.status.value,
        "points": format_points(possible_points if outcome.status is ResultStatus.PASSED else 0),
        "reason": reason,
    }
    return {name: text.encode(errors="backslashreplace").decode() for name, text in record.items()}


def group_by_student(rows: Iterable[MergedRow]) -> dict[str, list[MergedRow]]:
    """Each exercise counts once: a teacher's row that names no notebook replaces our own."""
    groups: dict[str, dict[str | int, MergedRow]] = defaultdict(dict)
    for index, row in enumerate(sorted(rows, key=lambda row: row.regraded is None)):
        if name := (row.regraded or row.record)["student"]:
            key = (row.regraded or row.record)["exercise"] or index
            if key not in groups[name] or not row.record["notebook"]:
                groups[name][key] = row
    return {name: list(group.values()) for name, group in groups.items()}


def sum_points(rows: Iterable[MergedRow]) -> str:
    return format_points(sum(tables.parse_number(row.record["points"]) or 0 for row in rows))


def needs_review(row: MergedRow) -> bool:
    if tables.parse_number(row.record["points"]) is None:
        return True
    return row.record["status"] in _REVIEW_STATUSES and "points" not in row.edited_columns


def make_total_records(
    groups: Mapping[str, list[MergedRow]], possible_points: float, page_paths: Mapping[str, str]
) -> list[Record]:
    return [
        {
            "student": name,
            "points": sum_points(rows),
            "possible": format_points(possible_points),
            "to_review": str(sum(map(needs_review, rows))),
            "feedback": page_paths.get(name, ""),
        }
        for name, rows in groups.items()
    ]
