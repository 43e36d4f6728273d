"""The progress bar of slow work: building, compiling, tuning and checking."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

PROGRESS_DELAY_SECONDS = 2  # shorter work shows no progress bar


def make_progress_bar(description: str, items: Iterable[Any] = (), **options: Any) -> tqdm[Any]:
    """Return a bar that is erased when it closes. `options` go to tqdm."""
    # In Jupyter, an erased bar on stderr would leave a red stripe.
    file = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    return tqdm(items, description, leave=False, file=file, **options)
