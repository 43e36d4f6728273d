"""Timings of cltutor beside its peers. Run them all with `python -m benchmarks`."""
