"""Give a lesson the learner's kernel for an exercise, or the solution until that has passed."""

from cltutor.course.catalogue import exercises
from cltutor.grading.progress import read_passed_source
from cltutor.grading.runs import select_kernel_name
from cltutor.tracer.kernels import Kernel


def load_kernel(name: str) -> Kernel:
    """Return the kernel that last passed the exercise `name`, or else its solution. Print which."""
    solution, passed = exercises[name].solution, read_passed_source(name)
    print(f"{name}: {'your kernel' if passed else 'the solution, until your kernel has passed'}")
    source = passed or solution
    return Kernel(source, select_kernel_name(source, name))
