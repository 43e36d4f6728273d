"""The course's exercises and models, and the names with which teachers write their own."""

from cltutor.grading.interrupts import defer_interrupt

with defer_interrupt():
    from cltutor.core.descriptor import round_up
    from cltutor.course.catalogue import check, exercises
    from cltutor.course.engine import Engine
    from cltutor.course.gemm_benchmark import ladder
    from cltutor.course.passed_kernels import load_kernel
    from cltutor.grading.budgets import Budget
    from cltutor.grading.cases import Case, Output, Scratch, distinct
    from cltutor.grading.launches import KernelLaunch
    from cltutor.grading.operator_cases import OperatorCase
    from cltutor.grading.registry import kernel_exercise, prediction
    from cltutor.grading.student_copy import load_release

__all__ = [
    "Budget",
    "Case",
    "Engine",
    "KernelLaunch",
    "OperatorCase",
    "Output",
    "Scratch",
    "check",
    "distinct",
    "exercises",
    "kernel_exercise",
    "ladder",
    "load_kernel",
    "load_release",
    "prediction",
    "round_up",
]
