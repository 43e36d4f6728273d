"""The result of a check: as data, as plain text and as HTML."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from html import escape

from cltutor.display.picture import Picture
from cltutor.tracer import Debugger, Trace


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_YET = "not yet"
    PASSED_EXAMPLES = "passed the examples"  # a students' copy cannot say more than these two
    RECORDED = "recorded"


# A sign, and a colour that is legible on light and dark backgrounds.
_STYLES = {
    Status.PASSED: ("✓", "#2e9e5b"),
    Status.FAILED: ("✗", "#d9534f"),
    Status.NOT_YET: ("○", "#8a8f98"),
    Status.PASSED_EXAMPLES: ("✓", "#3b82c4"),
    Status.RECORDED: ("●", "#3b82c4"),
}


@dataclass(frozen=True, repr=False)
class Verdict:
    status: Status
    message: str
    cause: str = ""  # the likely one, for a failure
    quoted: str = ""  # the compiler's or the tracer's report, with the source lines that it names
    warnings: tuple[str, ...] = ()  # the compiler's
    trace: Trace | None = None  # of the failing case
    draw_picture: Callable[[], Picture] | None = None  # called only when the verdict is rendered
    open_debugger: Callable[[], Debugger] | None = None  # at what is wrong in the failing case
    name: str = ""
    hints: tuple[str, ...] = ()
    solution: str = ""
    possible_points: float = 1

    @property
    def points(self) -> float:
        return self.possible_points if self.passed else 0

    @property
    def passed(self) -> bool:
        return self.status == Status.PASSED

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        cause = self.cause and f"Likely cause: {self.cause}"
        headline = f"{self.name}: {self.status}{self._format_points()}. {self.message}"
        return "\n".join(filter(None, [headline, self.quoted, *self.warnings, cause]))

    def _repr_html_(self) -> str:
        return self.render_html(with_help=True)

    def render_html(self, with_help: bool = False) -> str:
        """Return the verdict with its picture; `with_help` adds the hints and the solution."""
        sign, colour = _STYLES[self.status]
        parts = [
            f'<div><b style="color:{colour}">{sign} {self.status.capitalize()}'
            f"{self._format_points()}.</b> "
            f"{_render_prose(self.message)}</div>",
            self._render_evidence(),
            *map(_render_listing, self.warnings),
            self.cause and f"<div><b>Likely cause:</b> {_render_prose(self.cause)}</div>",
            self._render_help() if with_help else "",
        ]
        style = f"border-left:4px solid {colour};padding:4px 12px;line-height:1.7;max-width:820px"
        return f'<div style="{style}">{"".join(parts)}</div>'

    def _format_points(self) -> str:
        """Say nothing about the default of one point."""
        if self.possible_points == 1:
            return ""
        possible = format_points(self.possible_points)
        if self.status in (Status.PASSED, Status.FAILED):
            return f" ({format_points(self.points)} of {possible} points)"
        return f" (worth {possible} points)"

    def _render_evidence(self) -> str:
        """A fault's picture holds the tracer's report itself."""
        if not self.draw_picture:
            return self.quoted and _render_listing(self.quoted)
        return self.draw_picture().html

    def _render_help(self) -> str:
        """Each hint unfolds to show the next, so the solution is never one stray click away."""
        html = self.solution and _render_details("Solution", _render_listing(self.solution))
        if self.status != Status.PASSED:
            for number, hint in reversed(list(enumerate(self.hints, 1))):
                html = _render_details(f"Hint {number}", f"<div>{_render_prose(hint)}</div>{html}")
        return html


def format_points(points: float) -> str:
    return f"{points:.10g}"


def _render_prose(text: str) -> str:
    """Return escaped text, in which `backticks` mark code."""
    pieces = escape(text).split("`")
    return "".join(f"<code>{piece}</code>" if n % 2 else piece for n, piece in enumerate(pieces))


def _render_listing(text: str) -> str:
    style = "margin:4px 0;line-height:1.35;white-space:pre-wrap;word-break:normal"
    return f'<pre style="{style}">{escape(text)}</pre>'


def _render_details(title: str, content: str) -> str:
    summary = f'<summary style="cursor:pointer;opacity:0.75">{title}</summary>'
    return f"<details>{summary}{content}</details>"
