"""Name the features of OpenCL C that the tracer refuses, and those that a driver lacks.

The patterns match preprocessed text, in which one space or newline separates any two tokens.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from cltutor.tracer.frontend import dialect


class RefusedFeature(NamedTuple):
    pattern: str
    name: str
    advice: str

    @property
    def message(self) -> str:
        return f"the tracer cannot follow {self.name}. {self.advice}"


IMAGE_TYPES = r"\b(image[123]d(_\w+)?_t|sampler_t)\b"
# The parser accepts these, so only a kernel that reaches one is refused.
REFUSED = [
    RefusedFeature(
        IMAGE_TYPES,
        "images",
        "Pass the pixels in a __global buffer instead, or call the kernel with check=False",
    ),
    RefusedFeature(
        r"\bmemory_order_(acquire|release|acq_rel|seq_cst)\b",
        "acquire/release ordering",
        "Use memory_order_relaxed, and order accesses with a barrier or a second launch",
    ),
    RefusedFeature(
        r"\batomic_(load|store|exchange|fetch_[a-z]+|compare_exchange_(strong|weak)"
        r"|flag_(test_and_set|clear))(?=\s\()",
        "acquire/release ordering, which this atomic function has by default",
        "Call its _explicit form with memory_order_relaxed",
    ),
    RefusedFeature(r"\b__asm(__)?\b", "inline assembly", "Write it in OpenCL C"),
]
# The parser rejects these, so a file that has one is refused as a whole.
REFUSED_IN_FILE = [
    RefusedFeature(
        r"\bpipe(?=\s\w+\s\w)|\b(read|write)_pipe(?=\s\()",
        "pipes",
        "Pass the data in a __global buffer instead",
    ),
    RefusedFeature(
        r"\b(enqueue_kernel|enqueue_marker|get_default_queue|ndrange_[123]D)(?=\s\()",
        "device-side enqueue",
        "Launch each kernel from Python",
    ),
    RefusedFeature(r"(?<=[(=,]\s)\^(?=\s[\w({])", "blocks", "Use a plain function"),
    *REFUSED,
]


class OptionalFeature(NamedTuple):
    pattern: str  # of the names that it declares
    name: str
    macros: tuple[str, ...]  # a driver that has it defines one of these


OPTIONAL_FEATURES = [
    OptionalFeature(r"as_half\d*", "half arithmetic (cl_khr_fp16)", ("cl_khr_fp16",)),
    OptionalFeature(r"intel_sub_group_\w+", "Intel's sub-group functions", ("cl_intel_subgroups",)),
    OptionalFeature(
        r"sub_group_shuffle(_xor)?", "sub-group shuffles", ("cl_khr_subgroup_shuffle",)
    ),
    OptionalFeature(
        r"sub_group_\w+|get_\w*sub_group\w*",
        "sub-group functions",
        (dialect.SUB_GROUPS, "cl_khr_subgroups", "cl_intel_subgroups"),
    ),
    OptionalFeature(
        r"work_group_(all|any|broadcast|reduce_\w+|scan_\w+)",
        "work-group functions",
        (dialect.WORK_GROUP_FUNCTIONS,),
    ),
    OptionalFeature(
        r"dot_(4x8packed|acc_sat)\w*",
        "packed integer dot products",
        ("cl_khr_integer_dot_product",),
    ),
    OptionalFeature(
        r"(__)?generic|to_(global|local|private)|get_fence",
        "generic pointers",
        (dialect.GENERIC_POINTERS,),
    ),
]


def find_features(
    features: list[RefusedFeature], text: str, own_names: Collection[str] = ()
) -> Iterator[tuple[RefusedFeature, int]]:
    """Yield each use of one of `features` in `text`, with its offset. Skip `own_names`."""
    for feature in features:
        matches = re.finditer(feature.pattern, text)
        yield from ((feature, match.start()) for match in matches if match[0] not in own_names)


def find_missing_feature(name: str, macros: Collection[str]) -> OptionalFeature | None:
    """Return the feature that declares `name`, if a driver with these `macros` lacks it."""
    declaring = (feature for feature in OPTIONAL_FEATURES if re.fullmatch(feature.pattern, name))
    return next((f for f in declaring if not any(macro in macros for macro in f.macros)), None)
