"""Fails if any function of the source has a cyclomatic complexity over the limit, as radon counts it."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from radon.complexity import cc_visit

LIMIT = 15


def with_closures(functions: list[Any]) -> Iterator[Any]:
    for function in functions:
        yield function
        yield from with_closures(function.closures)


def too_complex(path: Path) -> list[str]:
    functions = [block for block in cc_visit(path.read_text()) if hasattr(block, "closures")]
    return [
        f"{path}:{function.lineno} {function.name} has a complexity of {function.complexity}, over {LIMIT}"
        for function in with_closures(functions)
        if function.complexity > LIMIT
    ]


if __name__ == "__main__":
    paths = [path for folder in sys.argv[1:] for path in sorted(Path(folder).rglob("*.py"))]
    found = [line for path in paths for line in too_complex(path)]
    sys.exit("\n".join(found) or 0)
