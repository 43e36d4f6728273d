"""The binary formats and constants that the host shares with the OpenCL C in kernels/tracer."""

from enum import IntEnum
from functools import cache

import numpy as np

ACCESS_LIMIT = 4_000_000
"""The most accesses, barriers included, that the log of one launch holds."""

# The flags of an access. A record or a finding keeps the low 16 bits.
WIDTH = 3  # log2 of the size of one lane in bytes
FLOAT = 1 << 2
SIGNED = 1 << 3
READ = 1 << 4
WRITE = 1 << 5
ATOMIC = 1 << 6
CONTINUES = 1 << 7  # a further element of the same vector or struct
REFUSED = 1 << 8  # out of bounds, so it never reached memory
INNER_INDEX = 1 << 9  # refused because an index is outside its inner array
MISALIGNED = 1 << 10
UNSET = 1 << 11  # it read uninitialized memory
RACED = 1 << 12  # it conflicted with an earlier access
AGGREGATE = 1 << 16  # it copies a whole struct, whose padding is never initialized
UNLOGGED = 1 << 17
SPACE_SHIFT, ALIGNMENT_SHIFT = 18, 24  # of the Space, and of log2 of the required alignment

BARRIER = 255  # the buffer number in a barrier's record; 0 is that of a null pointer
FENCES = {"local": 1, "global": 2}
STAMP_BITS = 27  # of a shadow word, for a barrier count and a local id, or for a group id
TALLY_LIMIT = 100_000  # the work-items that fault at one site are counted up to this
EXTRA_FINDINGS = 1024  # capacity for findings that replace one of a higher work-item


class Space(IntEnum):
    GLOBAL = 0
    LOCAL = 1
    CONSTANT = 2
    PRIVATE = 3
    GENERIC = 4


class Check(IntEnum):
    """The check that failed. The checks of one site differ modulo CHECKS_PER_SITE."""

    BOUNDS = 0
    UNSET = 1
    RACE = 2
    WRITE_RACE = 3  # between plain writes; it is a RACE too if their values differ
    LANE = 4
    ZERO_DIVISOR = 5
    DIVISION_OVERFLOW = 6
    DIVERGENCE = 7
    UNWAITED_COPY = 8
    SUB_GROUP_DIVERGENCE = 9


CHECKS_PER_SITE = 4


class StopReason(IntEnum):
    ITERATION_LIMIT = 1
    TIMEOUT = 2
    BARRIER_LIMIT = 3


RECORD = np.dtype(
    [
        ("bits", "u8"),  # the value; for a refused access its size; for a barrier its fences
        ("location", "i8"),  # byte offset << 8 | buffer number; a barrier's offset is its id
        ("item", "u4"),
        ("line", "u2"),
        ("flags", "u2"),  # never 0
    ]
)
# The records of one work-item: where they go, and how many it made.
RANGE = np.dtype([("start", "u4"), ("capacity", "u4"), ("count", "u4")])
# One failed check. Some checks give the fields another meaning:
#     LANE                  offset: the index; size: the lane count
#     UNSET, with no buffer size: one bit for each unset lane
#     RACE, WRITE_RACE      other: 1 + the other work-group, or 0 within one group
#     DIVERGENCE            offset, size: the ids of both barriers; other: 1 + the other local id,
#                           or 0 where the driver overrode a branch, on `line` if that is not 0
#     SUB_GROUP_DIVERGENCE  size: of the sub-group; other: how many of it arrived
#     UNWAITED_COPY         other: the line that accesses its target too early, or 0
FINDING = np.dtype(
    [
        ("location", "i8"),
        ("item", "u4"),
        ("other", "u4"),
        ("site", "u4"),
        ("size", "u4"),
        ("check", "u4"),
        ("line", "u2"),
        ("flags", "u2"),
    ]
)
# For one check at one site: the complement of the lowest work-item that failed it, and a count.
TALLY = np.dtype([("inverted_item", "u4"), ("count", "u4")])
BUFFER = np.dtype(
    [
        ("size", "u8"),  # in bytes
        ("shadow_start", "u8"),  # index of its first shadow word
        ("value_start", "u8"),  # index of its first value word
        ("space", "u1"),
        ("is_tracked", "u1"),  # whether it has shadow memory
        ("cell_shift", "u1"),  # log2 of the bytes that share a shadow cell
        ("element_shift", "u1"),  # log2 of the bytes that share a record
        ("misfits", "u4"),  # set by the device: OR of the offsets and sizes that fit no cell
        ("has_race", "u8"),  # set by the device
    ]
)
HEADER = np.dtype(
    [(name, "u8") for name in ("iteration_limit", "barrier_work", "loop_work", "group_word_count")]
    + [("global_offset", "u8", 4), ("group_counts", "u4", 4)]
    + [(name, "u4") for name in ("first_group", "has_group_list", "owner_bits")]
    + [(name, "u4") for name in ("is_counting", "is_logging", "compares_values")]
    + [(name, "u4") for name in ("overflow_start", "overflow_capacity", "overflow_count")]
    + [(name, "u4") for name in ("has_started", "has_progressed", "stop_reason", "loop_line")]
    + [("finding_count", "u4")]
)
# The words before the shadow of a group's local memory. control.cl defines the first three.
FINISHED_ITEMS_WORD, LAST_BARRIER_WORD, GROUP_HEADER_WORDS = 3, 4, 5

STRUCTS = {"record": RECORD, "range": RANGE, "finding": FINDING, "tally": TALLY}
STRUCTS |= {"buffer": BUFFER, "header": HEADER}

C_CONSTANTS = {
    "WIDTH": WIDTH,
    "READ": READ,
    "WRITE": WRITE,
    "ATOMIC": ATOMIC,
    "CONTINUES": CONTINUES,
    "REFUSED": REFUSED,
    "INNER_INDEX": INNER_INDEX,
    "MISALIGNED": MISALIGNED,
    "UNSET": UNSET,
    "RACED": RACED,
    "AGGREGATE": AGGREGATE,
    "UNLOGGED": UNLOGGED,
    "SPACE_SHIFT": SPACE_SHIFT,
    "ALIGNMENT_SHIFT": ALIGNMENT_SHIFT,
    "BARRIER": BARRIER,
    "TALLY_LIMIT": TALLY_LIMIT,
    "EXTRA_FINDINGS": EXTRA_FINDINGS,
    "CHECKS_PER_SITE": CHECKS_PER_SITE,
    "FINISHED_ITEMS_WORD": FINISHED_ITEMS_WORD,
    "LAST_BARRIER_WORD": LAST_BARRIER_WORD,
    **{f"{name.upper()}_FENCE": bit for name, bit in FENCES.items()},
    **{space.name: space.value for space in Space},
    **{f"CHECK_{check.name}": check.value for check in Check},
    **{f"STOP_{reason.name}": reason.value for reason in StopReason},
}


@cache
def make_run_dtype(site_count: int) -> np.dtype:
    """Return the layout of `tracer_run`, which all work-items of a run share."""
    tally_count = CHECKS_PER_SITE * site_count
    return np.dtype(
        [
            ("header", HEADER),
            ("buffers", BUFFER, BARRIER + 1),
            ("tallies", TALLY, tally_count),
            ("findings", FINDING, tally_count + EXTRA_FINDINGS),
        ]
    )


def declare_struct(name: str, dtype: np.dtype) -> str:
    """Return the C declaration of `dtype`, whose fields must need no padding.

    pyopencl's dtype_to_c_struct would build and run one kernel for each struct.
    """
    type_names = {"u1": "uchar", "u2": "ushort", "u4": "uint", "u8": "ulong", "i8": "long"}
    type_names_by_dtype = {np.dtype(code): text for code, text in type_names.items()}
    type_names_by_dtype |= {struct: f"tracer_{key}" for key, struct in STRUCTS.items()}
    members = (
        f"{type_names_by_dtype[dtype[field].base]} {field}"
        + "".join(f"[{length}]" for length in dtype[field].shape)
        for field in dtype.names or ()
    )
    return f"typedef struct {{ {'; '.join(members)}; }} tracer_{name};\n"
