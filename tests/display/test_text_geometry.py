"""No text of any picture overlaps or is clipped, whichever font the browser has."""

import base64
import re
import shutil
import subprocess
from pathlib import Path

import nbformat
import numpy as np
import pytest
from jupyter_lab import CHROMIUM, launch_browser
from oracles import make_random_weights
from picture_helpers import DOUBLE, trace_transpose

import cltutor as ct
from cltutor.cli import lessons
from cltutor.display import displays, draw
from cltutor.runtime.tuner import Trial, Tuning

pytest.importorskip("playwright.sync_api", reason="browser tests need playwright")
pytestmark = pytest.mark.skipif(
    not (CHROMIUM and shutil.which("fc-list")), reason="needs Chromium and fontconfig on the PATH"
)

# Return each text that leaves its picture or its cell, and each pair of texts that overlap.
FIND_DEFECTS_SCRIPT = """() => [...document.querySelectorAll("figure")].flatMap((figure) => {
  const TOLERANCE = 1;
  const texts = [...figure.querySelectorAll("text")].filter((text) => text.textContent.trim());
  const boxes = texts.map((text) => text.getBoundingClientRect());
  const frame = figure.querySelector(".background").getBoundingClientRect();
  const isInside = (a, b) => Math.min(
    a.left - b.left, b.right - a.right, a.top - b.top, b.bottom - a.bottom) >= -TOLERANCE;
  const overlaps = (a, b) => Math.min(
    a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top) > TOLERANCE;
  return texts.flatMap((text, i) => {
    const rect = text.closest(".filled, .plain, .source")?.querySelector("rect");
    const cell = rect?.getBoundingClientRect(); // a static source line has none
    const others = texts.filter((_, j) => j > i && overlaps(boxes[i], boxes[j]));
    const defects = others.map((other) => `overlaps "${other.textContent}"`);
    if (!isInside(boxes[i], frame)) defects.push("leaves the picture");
    if (cell && !isInside(boxes[i], cell)) defects.push("leaves its cell");
    return defects.map((defect) => `${figure.title}: "${text.textContent}" ${defect}`);
  });
})"""

WIDE_TEXT = "WWW mmm Ширина 語彙 " * 9
LONG_NAME = "a_very_long_identifier_" * 7


def make_widgets():
    rng = np.random.default_rng(0)
    for name in (name for name in ct.widgets.__all__ if name[0].isupper()):
        widget = getattr(ct.widgets, name)()
        for preset in widget.presets:
            widget.set(preset=preset)
            yield f"{name}, {preset}", widget
    lstm = ct.LSTM(**make_random_weights(rng, 32, 2, directions=2), direction="bidirectional")
    x = rng.normal(size=(6, 120, 2))
    yield "long Timeloop", ct.widgets.Timeloop(lstm, x, [120, 60, 0, 110, 1, 9], unit=31)
    yield "Timeloop of words", ct.widgets.Timeloop(lstm, x[:, :18], labels=WIDE_TEXT.split()[:18])
    yield "Timeloop of characters", ct.widgets.Timeloop(lstm, x[:1, :40], labels=WIDE_TEXT[:40])
    for length in (0, 1, 100, 200):
        yield f"Attention on {length}", ct.widgets.Attention((WIDE_TEXT * 2)[:length])
    yield "extreme Gates", ct.widgets.Gates(f=-9, i=-7, z=-1234567, o=-11, c=-9876543, clip=2e6)
    yield "Strides panels", ct.widgets.Strides(x / 999, show_arguments=True, show_constants=True)
    yield "TraceView of a tile", ct.widgets.TraceView(trace_transpose())


def make_displays():
    x = ct.tensor(np.arange(-6, 6).reshape(2, 3, 2) / 7e4, "fyb", {"y": (1, 2)})
    with pytest.raises(ct.KernelError) as raised:
        ct.Kernel(DOUBLE.replace("*= 2", f"*= {LONG_NAME}")).build()
    trials = (Trial("stage", LONG_NAME, 0.5, winner=True), Trial("stage", "b", problem=WIDE_TEXT))
    plan = ct.explain(ct.widgets.examples.lstm(), np.ones((2, 5, 3)))
    trace = ct.widgets.examples.traced("No guard")
    for value in (x, plan, trace, raised.value, Tuning(trials)):
        yield type(value).__name__, displays.draw_value(value)
    words = WIDE_TEXT.split()
    yield "heat", draw.heat(np.eye(32, 64), WIDE_TEXT, labels=words * 2, rows=words)
    yield "heat of characters", draw.heat(np.eye(2, 64), labels=WIDE_TEXT)
    yield "heat of words", draw.heat(np.eye(4), labels=words)
    yield "table", draw.table([["name", WIDE_TEXT[:30]], [WIDE_TEXT[:20], LONG_NAME[:40]]])
    yield "text", draw.column(*(draw.text(WIDE_TEXT + LONG_NAME, s) for s in ("", "alarm", "code")))
    yield "memory", draw.memory(np.zeros(1_000_033, np.int8), marks={1_000_032: "mark"})


def get_verdict_svgs():
    signature = "__kernel void square_all(__global const float* x, __global float* out, int n)"
    for name, body in (
        ("wrong result", "if (i < n) out[i] = x[i];"),
        ("fault", "out[i + 1] = x[i];"),
    ):
        source = f"{signature} {{ int i = get_global_id(0); {body} }}"
        verdict = ct.check("square_all", ct.Kernel(source))
        (data,) = re.findall('base64,([^"]+)', verdict._repr_html_())
        yield f"verdict, {name}", base64.b64decode(data).decode()


def get_lesson_svgs():
    for path in lessons.list_shipped_lessons():
        for index, cell in enumerate(nbformat.read(path, as_version=4).cells):
            for number, output in enumerate(cell.get("outputs", [])):
                if svg := output.get("data", {}).get("image/svg+xml"):
                    yield f"{path.stem}, cell {index}, output {number}", svg


@pytest.fixture(scope="module")
def page_html():
    svgs = {name: widget.picture.svg for name, widget in make_widgets()}
    svgs |= {name: picture.svg for name, picture in make_displays()}
    svgs |= get_verdict_svgs()
    svgs |= get_lesson_svgs()
    return "".join(f'<figure title="{name}">{svg}</figure>' for name, svg in svgs.items())


def write_font_config(family, directory):
    """Return a fontconfig file that offers only `family`, so not even a monospace font."""
    command = ["fc-list", "--format=%{file}\n", f"{family}:width=100:slant=0"]
    paths = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    if not paths:
        pytest.skip(f"the font {family} is not installed")
    for path in map(Path, paths):
        shutil.copy(path, directory / path.name)
    config = directory / "fonts.conf"
    config.write_text(
        f"<fontconfig><dir>{directory}</dir><cachedir>{directory}</cachedir></fontconfig>"
    )
    return config


@pytest.mark.parametrize("family", ["DejaVu Sans", "Liberation Sans"])
def test_no_text_overlaps_or_is_clipped(page_html, family, tmp_path):
    with launch_browser(FONTCONFIG_FILE=str(write_font_config(family, tmp_path))) as browser:
        page = browser.new_page()
        page.set_content(page_html)
        assert page.evaluate(FIND_DEFECTS_SCRIPT) == []
        # The check can fail: without the widths that Python computed, some text does not fit.
        page.set_content(re.sub(r' textLength="\d+"', "", page_html))
        assert page.evaluate(FIND_DEFECTS_SCRIPT)
