"""The course's own exercises: their cases and NumPy references. Importing this registers them.

The kernels, with their tasks and hints, are in kernels/exercises/.
"""

from cltutor.course.catalogue import (  # noqa: F401
    argument_lists,
    attention,
    basics,
    bottlenecks,
    bugs,
    decoding,
    exported_models,
    graph_pass,
    graphs,
    memory_planner,
    models,
    movement,
    predictions,
    recurrent,
    sharing,
    speed,
    windows,
)
from cltutor.grading.registry import check, exercises

__all__ = ["check", "exercises"]

# Into the order of the course: lesson by lesson, with predictions first and a teacher's own last.
for _exercise in sorted(exercises.values(), key=lambda e: (e.lesson or 99, e.kind != "prediction")):
    exercises[_exercise.name] = exercises.pop(_exercise.name)
