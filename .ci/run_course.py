"""Run lessons, and grade the solutions of their exercises. Exits with 1 if any of them fails.

    python .ci/run_course.py NOTEBOOK ...

Unlike nbval, this does not compare outputs, which depend on the device.
"""

import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

TIMEOUT_SECONDS = 300  # for the kernel's start, and for each cell
GRADE_SOLUTIONS = """
import cltutor as ct
for exercise in ct.exercises.values():
    if exercise.lesson == {number} and exercise.kind == "kernel":
        verdict = ct.check(exercise.name, exercise.solution)
        assert verdict.passed, (exercise.name, verdict.message)
"""


def run_lesson(path: Path) -> bool:
    start_time = time.monotonic()
    notebook = nbformat.read(path, as_version=4)
    source = GRADE_SOLUTIONS.format(number=int(path.name[:2]))
    notebook.cells.append(nbformat.v4.new_code_cell(source))
    try:
        NotebookClient(
            notebook,
            kernel_name="python3",
            timeout=TIMEOUT_SECONDS,
            startup_timeout=TIMEOUT_SECONDS,
        ).execute()
    except (CellExecutionError, DeadKernelError) as error:
        print(f"{path.name}: FAILED\n{error}", flush=True)
        return False
    print(f"{path.name}: passed in {time.monotonic() - start_time:.0f} s", flush=True)
    return True


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")
    results = [run_lesson(Path(argument)) for argument in sys.argv[1:]]
    sys.exit(0 if results and all(results) else 1)
