"""A self-contained HTML page for each student: verdicts and pictures, and no hint or solution."""

import hashlib
import itertools
import re
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from cltutor.core import storage
from cltutor.grading.batch import gradebook
from cltutor.grading.batch.grader import Outcome, ResultStatus
from cltutor.grading.batch.merging import MergedRow
from cltutor.grading.verdicts import format_points

_MAX_STEM_LENGTH = 48  # 4 bytes for each character still fit a file name of 255 bytes
_WINDOWS_DEVICE_NAME = re.compile(r"(?i)aux|con|nul|prn|(?:com|lpt)\d")
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Feedback for {name}</title>
<style>
:root {{ color-scheme: light dark; }}
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 860px; margin: 2em auto; padding: 0 1em; }}
table {{ border-collapse: collapse; width: 100%; }}
th, td {{ padding: 4px 16px 4px 0; text-align: left; vertical-align: top; }}
tr {{ border-bottom: 1px solid #8884; }}
td:nth-child(2) {{ white-space: nowrap; font-weight: 600; }}
td:last-child, h1, h2 {{ overflow-wrap: anywhere; }}
h2 {{ font-size: 17px; margin: 2em 0 0.5em; }}
h2 small {{ font-weight: normal; opacity: 0.7; margin-left: 0.5em; }}
img {{ max-width: 100%; }}
.passed {{ color: #2e9e5b; }}
.failed {{ color: #d9534f; }}
</style>
<h1>Feedback for {name}</h1>
<p>Points: <b>{points} of {possible}</b></p>
<table>
<tr><th>Exercise</th><th>Status</th><th>Points</th><th>Note</th></tr>
{rows}
</table>
{verdicts}
</html>
"""
# The CSV's reasons for these statuses address the teacher, and may name paths on the machine.
_STUDENT_NOTES = {
    ResultStatus.ERROR: "Grading failed, through no fault of this answer.",
    ResultStatus.NOT_YET: "The starter is unchanged.",
}


def render_page(
    name: str,
    rows: Sequence[MergedRow],
    outcomes: Mapping[str, Outcome],
    points: Mapping[str, float],
) -> str:
    """`rows` are as they stand in the CSV file, so the page shows the teacher's edits too.

    `points` has the points of each assigned exercise.
    """
    table_rows, verdicts = [], []
    is_weighted = set(points.values()) != {1}
    for index, row in enumerate(rows):
        cells = {column: escape(text) for column, text in row.record.items()}
        note, outcome = cells["reason"], outcomes.get(row.record["exercise"])
        is_automatic = "reason" not in row.edited_columns
        if outcome and is_automatic:
            note = _STUDENT_NOTES.get(outcome.status, note)
        if outcome and (verdict := outcome.render_html()):
            link = f'<a href="#verdict-{index}">See what the check found</a>'
            note = link if is_automatic else f"{note} {link}"
            verdicts.append(
                f'<h2 id="verdict-{index}"><code>{cells["exercise"]}</code>'
                f"<small>{cells['notebook']}</small></h2>\n{verdict}"
            )
        if is_weighted and (possible := points.get(row.record["exercise"])) is not None:
            cells["points"] += f"&nbsp;of&nbsp;{format_points(possible)}"
        table_rows.append(
            f"<tr><td><code>{cells['exercise']}</code></td>"
            f'<td class="{cells["status"]}">{cells["status"]}</td>'
            f"<td>{cells['points']}</td><td>{note}</td></tr>"
        )
    return _PAGE.format(
        name=escape(name),
        points=gradebook.sum_points(rows),
        possible=format_points(sum(points.values())),
        rows="\n".join(table_rows),
        verdicts="\n".join(verdicts),
    )


def choose_file_stems(names: Sequence[str]) -> dict[str, str]:
    """Return a stem for each name that is valid everywhere, and unique whatever the case."""
    stems: dict[str, str] = {}
    used_stems = set()
    for name in names:
        stem = re.sub(r"[^\w-]+", "_", name).strip("_-")[:_MAX_STEM_LENGTH]
        if not stem or stem.casefold() in used_stems or _WINDOWS_DEVICE_NAME.fullmatch(stem):
            stem += f"_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        used_stems.add(stem.casefold())
        stems[name] = stem
    return stems


def write_page(directory: Path, stem: str, html: str) -> Path:
    """Write STEM.html. If the teacher has edited that file, write STEM.2.html, and so on."""
    content = _append_digest(html.encode())
    for number in itertools.count(1):
        path = directory / (f"{stem}.html" if number == 1 else f"{stem}.{number}.html")
        existing = path.read_bytes() if path.exists() else None
        if existing is None or existing == _append_digest(existing.rpartition(b"<!--")[0]):
            break
    if existing != content:
        storage.write_atomically(path, content)
    return path


def _append_digest(content: bytes) -> bytes:
    """The digest shows later whether the page was edited."""
    return content + f"<!-- sha256 {hashlib.sha256(content).hexdigest()} -->\n".encode()
