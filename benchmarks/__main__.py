"""`python -m benchmarks [NAME ...]` runs the named benchmarks, or all that this machine can."""

import argparse
import importlib
import pkgutil

import benchmarks
from cltutor.opencl import drivers

SUPPORT = ("__main__", "onnx_peers", "timing")


def main() -> None:
    known = [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name not in SUPPORT]
    parser = argparse.ArgumentParser("python -m benchmarks", description=benchmarks.__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no benchmark {unknown.pop()!r}; choose from {', '.join(known)}")

    drivers.get_context()  # Intel's CPU driver cannot load once OpenVINO has
    for name in names:
        try:
            module = importlib.import_module(f"benchmarks.{name}")
            if hasattr(module, "main"):
                module.main()
        except ModuleNotFoundError as error:
            print(f"\nSkipped {name}: it needs {error.name}, which is not installed.")


if __name__ == "__main__":
    main()
