"""What the learner has passed.

Each pass is a file of its own, so notebooks that are open at once never overwrite each other.
Format 1: progress/NAME.json holds {"format": 1}. That the file exists is what counts. Beside it,
NAME.cl may hold the kernel that passed last, in UTF-8.
"""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path

from cltutor.core import storage
from cltutor.grading.exercise import Exercise
from cltutor.grading.verdicts import format_points

FORMAT = 1

# The fallback for files that cannot be written.
_session_passes: set[Path] = set()
_unsaved_sources: dict[Path, str] = {}


def _get_path(name: str, suffix: str = ".json") -> Path:
    return storage.get_data_directory() / "progress" / f"{name}{suffix}"


def has_passed(name: str) -> bool:
    with contextlib.suppress(OSError):
        return _get_path(name) in _session_passes or _get_path(name).exists()
    return False


def read_passed_source(name: str) -> str | None:
    """Return the kernel that last passed the exercise `name`, or None if none was kept."""
    path = _get_path(name, ".cl")
    with contextlib.suppress(OSError):
        return _unsaved_sources.get(path) or path.read_text("utf-8-sig", "replace") or None
    return None


def record_pass(name: str, source: str | None) -> str:
    """Return "", or a sentence that says why the pass will not outlast this session."""
    path, source_path = _get_path(name), _get_path(name, ".cl")
    _session_passes.add(path)
    if source:
        _unsaved_sources[source_path] = source
    try:
        if not path.exists():  # a later release may have put more into it
            storage.write_atomically(path, json.dumps({"format": FORMAT}).encode())
        if source:
            storage.write_atomically(source_path, source.encode(errors="replace"))
            _unsaved_sources.pop(source_path, None)
    except OSError as error:
        return (
            f" This could not be saved in {path.parent} ({error.strerror}). To keep your "
            "progress, set CLTUTOR_DATA to a directory that you can write to."
        )
    return ""


class Progress:
    """A snapshot of which of some exercises have been passed."""

    def __init__(self, exercises: Sequence[Exercise]) -> None:
        self.passed = {exercise.name: has_passed(exercise.name) for exercise in exercises}
        self._points = {exercise.name: exercise.points for exercise in exercises}
        self.points = sum(points for name, points in self._points.items() if self.passed[name])
        self.possible_points = sum(self._points.values())
        self.lessons: dict[str, list[str]] = {}
        for exercise in exercises:
            title = f"Lesson {exercise.lesson}" if exercise.lesson else "Extra"
            self.lessons.setdefault(title, []).append(exercise.name)

    @property
    def sources(self) -> dict[str, str]:
        """The kernel that passed last, for each exercise that has one kept."""
        return {name: source for name in self.passed if (source := read_passed_source(name))}

    def __repr__(self) -> str:
        rows = (
            f"{title}: {'  '.join(map(self._format_entry, names))}"
            for title, names in self.lessons.items()
        )
        return "\n".join([self._format_total(), *rows])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<div>{title}</div><div>{' '.join(map(self._render_badge, names))}</div>"
            for title, names in self.lessons.items()
        )
        grid = "display:grid;grid-template-columns:max-content 1fr;gap:2px 12px;line-height:2"
        return f'<b>{self._format_total()}</b><div style="{grid}">{rows}</div>'

    def _format_total(self) -> str:
        total = f"Passed {sum(self.passed.values())} of {len(self.passed)}"
        if set(self._points.values()) != {1}:
            earned, possible = map(format_points, (self.points, self.possible_points))
            total += f", for {earned} of {possible} points"
        return f"{total}."

    def _format_entry(self, name: str) -> str:
        points = "" if self._points[name] == 1 else f" ({format_points(self._points[name])})"
        return f"{'✓' if self.passed[name] else '○'} {name}{points}"

    def _render_badge(self, name: str) -> str:
        colour = "#2e9e5b44" if self.passed[name] else "#8a8f9822"
        style = f"background:{colour};border-radius:10px;padding:2px 8px;white-space:nowrap"
        return f'<span style="{style}">{self._format_entry(name)}</span>'
