"""Lessons 8 to 10: gates, the timeloop and its arguments."""

from itertools import accumulate, permutations
from typing import Any

import numpy as np
from numpy.random import Generator

from cltutor.course.catalogue.definitions import LONG, MEDIUM, course_exercise
from cltutor.course.catalogue.movement import make_lengths
from cltutor.grading.cases import NATIVE_MATH_TOLERANCE, Case, Output, distinct


def sigmoid(v: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(v / 2)) / 2


def run_lstm_step(gates: np.ndarray, cell: np.ndarray, order: str) -> tuple[np.ndarray, np.ndarray]:
    """The new cell and hidden state."""
    slots = np.split(gates, 4, axis=-1)
    i, o, f, z = (slots[order.index(letter)] for letter in "iofz")
    new_cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(z)
    return new_cell, sigmoid(o) * np.tanh(new_cell)


def run_halving_recurrence(x: np.ndarray, initial: float = 0) -> list[float]:
    """The initial state, and then state / 2 + x[t] after each step."""
    return list(accumulate(x, lambda state, value: state / 2 + value, initial=initial))


def run_tanh_recurrence(gates: np.ndarray, R: np.ndarray) -> np.ndarray:
    """h[t] = tanh(gates[t] + R @ h[t - 1]), from zero."""
    states = accumulate(gates, lambda h, row: np.tanh(row + R @ h), initial=np.zeros(len(R)))
    return np.array(list(states)[1:])


@course_exercise((1, 1), (8, 2), (13, 1), (36, 100), lesson=8)
def sigmoid_gate(rng: Generator, n: int, scale: int) -> Case:
    gate, value = scale * distinct(rng, n), distinct(rng, n)
    mistakes = {"The sign inside exp is wrong.": sigmoid(-gate) * value}
    return Case(
        n,
        gate=gate,
        value=value,
        out=Output(sigmoid(gate) * value, NATIVE_MATH_TOLERANCE, mistakes=mistakes),
    )


@course_exercise((1, 1), (2, 3), (5, 4), (6, 13, 5), lesson=8)
def lstm_cell(rng: Generator, B: int, H: int, scale: int = 1) -> Case:
    gates, cell = scale * distinct(rng, B, 4 * H), scale * distinct(rng, B, H)
    new_cell, hidden = run_lstm_step(gates, cell, "iofz")
    misordered = {
        f"The slots are read in the order {order}, but they are iofz.": run_lstm_step(
            gates, cell, order
        )
        for order in map("".join, permutations("iofz"))
    }
    interleaved = gates.reshape(B, H, 4).swapaxes(1, 2).reshape(B, -1)
    advice = "A unit's four gates are read side by side, but they lie H apart."
    misordered[advice] = run_lstm_step(interleaved, cell, "iofz")
    wrong_cells = {explanation: wrong for explanation, (wrong, _) in misordered.items()}
    old_cell_mistake = {
        "The hidden state uses the old cell.": sigmoid(gates[:, H : 2 * H]) * np.tanh(cell)
    }
    return Case(
        (H, B),
        gates=gates,
        cell=cell,
        new_cell=Output(new_cell, NATIVE_MATH_TOLERANCE, mistakes=wrong_cells),
        hidden=Output(hidden, NATIVE_MATH_TOLERANCE, mistakes=old_cell_mistake),
        H=H,
    )


@course_exercise((1, "iofz", 9.0), (4, "ifzo", 1.0), (7, "fizo", 0.5), (24, "ozfi", 1.5), lesson=8)
def clipped_cell(rng: Generator, H: int, order: str, clip: float) -> Case:
    gates, cell = 2 * distinct(rng, 4 * H), 2 * distinct(rng, H)
    new_cell, hidden = run_lstm_step(gates.clip(-clip, clip), cell, order)
    offsets: dict[str, Any] = {f"offset_{letter}": order.index(letter) * H for letter in "iofz"}
    o = gates[offsets["offset_o"] :][:H]
    mistakes = {
        "The output gate is not clipped. clDNN shipped that too.": sigmoid(o) * np.tanh(new_cell),
        "The cell is clipped.": sigmoid(o.clip(-clip, clip)) * np.tanh(new_cell.clip(-clip, clip)),
    }
    outputs: dict[str, Any] = {
        "new_cell": Output(new_cell, NATIVE_MATH_TOLERANCE),
        "hidden": Output(hidden, NATIVE_MATH_TOLERANCE, mistakes=mistakes),
    }
    return Case(H, gates=gates, cell=cell, **outputs, clip=clip, **offsets)


@course_exercise((1, 1), (3, 2), (2, 5), (LONG, 1), (2, 35), lesson=8)
def gate_sums(rng: Generator, N: int, H: int) -> Case:
    W, R = distinct(rng, 4 * H, N), distinct(rng, 4 * H, H)
    x, h, bias = distinct(rng, N), distinct(rng, H), distinct(rng, 4 * H)
    mistakes = {"The bias is left out.": W @ x + R @ h, "R @ h is left out.": W @ x + bias}
    gates = Output(W @ x + R @ h + bias, mistakes=mistakes)
    return Case(4 * H, W=W, x=x, R=R, h=h, bias=bias, gates=gates, N=N, H=H)


@course_exercise((1, 1), (4, 3), (2, 7), (11, 6), (LONG, 2), lesson=9)
def carry_cell(rng: Generator, T: int, H: int) -> Case:
    keep, add = sigmoid(distinct(rng, T, H)), distinct(rng, T, H)
    cells = add.copy()
    for t in range(1, T):
        cells[t] += keep[t] * cells[t - 1]
    mistakes = {"c starts again from zero at every step.": add}
    return Case(H, keep=keep, add=add, cells=Output(cells, mistakes=mistakes), T=T, H=H)


@course_exercise((1, 1), (3, 4), (4, 2), (21, 7), (3, LONG), lesson=9)
def stop_at_length(rng: Generator, B: int, T: int) -> Case:
    x, lengths, initial = distinct(rng, B, T), make_lengths(rng, B, T), distinct(rng, B)
    states = np.array([run_halving_recurrence(x[b], initial[b]) for b in range(B)])
    is_valid = np.arange(T) < lengths[:, None]
    mistakes = {
        "The lengths are ignored.": states[:, 1:],
        "Nothing is written past the length, where zeros belong.": np.where(
            is_valid, states[:, 1:], np.nan
        ),
    }
    output = Output(np.where(is_valid, states[:, 1:], 0), mistakes=mistakes)
    last = Output(states[range(B), lengths])
    return Case(B, x=x, lengths=lengths, initial=initial, output=output, last=last, T=T)


@course_exercise((1, 1), (2, 4), (4, 3), (9, 7), (2, LONG), lesson=9)
def both_directions(rng: Generator, B: int, T: int) -> Case:
    x, lengths = distinct(rng, B, T), make_lengths(rng, B, T)
    expected, unsorted, from_row_end = np.zeros((3, B, T, 2))
    for b, length in enumerate(lengths):
        forwards, backwards = (
            run_halving_recurrence(x[b, :length][::step])[1:] for step in (1, -1)
        )
        expected[b, :length] = np.c_[forwards, backwards[::-1]]
        unsorted[b, :length] = np.c_[forwards, backwards]
        from_row_end[b, :length, 0] = forwards
        from_row_end[b, T - length :, 1] = run_halving_recurrence(x[b, T - length :][::-1])[:0:-1]
    mistakes = {
        "Direction 1 is stored in the order of its steps, not at each t.": unsorted,
        "Direction 1 starts at the end of the row, not at the end of the sequence.": from_row_end,
    }
    group = (3, 2) if B % 3 == 0 else None  # in some cases both directions share a group
    output = Output(expected, initial=0, mistakes=mistakes)
    return Case((B, 2), group, x=x, lengths=lengths, output=output, T=T)


@course_exercise(
    (1, 1, 1), (1, 3, 4), (3, 2, 2), (2, 5, 13), (1, LONG, 1), (1, 2, MEDIUM), lesson=9
)
def recurrent_loop(rng: Generator, B: int, T: int, H: int) -> Case:
    gates, R = distinct(rng, B, T, H), distinct(rng, H, H) / 4
    expected, transposed = (
        [run_tanh_recurrence(rows, matrix) for rows in gates] for matrix in (R, R.T)
    )
    output = Output(
        expected,
        NATIVE_MATH_TOLERANCE,
        mistakes={"R is read by columns. A unit needs its own row.": transposed},
    )
    return Case((H, B), (H, 1), gates=gates, R=R, output=output, T=T, H=H)


@course_exercise((1, 1, 0, 0), (2, 3, 1, 1), (3, 2, 1, 0), (6, LONG, 0, 1), lesson=10)
def optional_states(
    rng: Generator, B: int, T: int, INIT_CELL_TERM: int, LAST_CELL_TERM: int
) -> Case:
    x, cell = distinct(rng, B, T), distinct(rng, B)
    sums = np.cumsum(x, axis=1) + INIT_CELL_TERM * cell[:, None]
    optional: dict[str, Any] = {"cell": cell} if INIT_CELL_TERM else {}
    optional |= {"last_cell": Output(sums[:, -1])} if LAST_CELL_TERM else {}
    defines = {"INIT_CELL_TERM": INIT_CELL_TERM, "LAST_CELL_TERM": LAST_CELL_TERM}
    swapped = "The sums start from junk. Are `cell` and `last_cell` in the host's order?"
    mistakes = {swapped: np.nan} if INIT_CELL_TERM and LAST_CELL_TERM else {}
    return Case(B, x=x, sums=Output(sums, mistakes=mistakes), T=T, **optional, defines=defines)
