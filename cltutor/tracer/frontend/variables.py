"""What the rest of the tracer knows about a kernel's parameters and variables."""

import math
from dataclasses import dataclass, field

import numpy as np

from cltutor.tracer.errors import Diagnostic


@dataclass(frozen=True)
class Variable:
    """A kernel parameter, or a variable that the kernel accesses through an address."""

    name: str
    # "global", "constant", "local" or "private"; for a parameter that is no pointer, "value", or
    # "opaque" if it is an image or a sampler
    space: str
    type_name: str  # of one element, as written, such as "float4"
    dtype: np.dtype  # of one lane of an element; raw bytes for a struct
    lanes: int = 1  # as stored, so 4 for a float3
    read_only: bool = False
    shape: tuple[int, ...] | None = None  # as declared; None for a parameter
    layout: np.dtype | None = field(default=None, repr=False)  # a struct's fields and offsets
    vector_width: int = 1  # as declared, so 3 for a float3

    @property
    def element_bytes(self) -> int:
        return self.dtype.itemsize * self.lanes

    @property
    def nbytes(self) -> int:
        return self.element_bytes * math.prod(self.shape or ())

    @property
    def declaration(self) -> str:
        """The C declaration of a parameter."""
        if self.space in ("value", "opaque"):
            return f"{self.type_name} {self.name}"
        return f"__{self.space} {self.type_name}* {self.name}"


@dataclass(frozen=True)
class Signature:
    """What a caller must know about a kernel."""

    name: str
    parameters: tuple[Variable, ...]
    warnings: tuple[Diagnostic, ...] = ()
