"""-k, which has pytest's meaning: words with and, or, not and brackets, found in a test's id in any case."""

import ast
import re

from workbench.base.errors import BadInput

_TOKEN = re.compile(r"[()]|[\w:+./\[\]-]+|\S")
_OPERATORS = ("and", "or", "not", "(", ")")


class Keyword:
    def __init__(self, expression: str) -> None:
        tokens = _TOKEN.findall(expression)
        # Two bare strings in a row would be valid Python, and two words in a row are a mistake.
        python = " ".join(token if token in _OPERATORS else f'id["{token.lower()}"]' for token in tokens)
        mistake = BadInput(f"-k can't be '{expression}'.", "Write it like: Sum and not Odd")
        if not all(re.match(r"[()\w:+./\[\]-]", token) for token in tokens):
            raise mistake
        try:
            self._tree = ast.parse(python, mode="eval").body
            self.for_awk = _as_awk(self._tree)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise mistake from None

    def matches(self, test_id: str) -> bool:
        return _holds(self._tree, test_id.lower())


def _word_of(node: ast.expr) -> str:
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        return str(node.slice.value)
    raise ValueError("not a word")


def _holds(node: ast.expr, test_id: str) -> bool:
    if isinstance(node, ast.BoolOp):
        join = all if isinstance(node.op, ast.And) else any
        return join(_holds(part, test_id) for part in node.values)
    if isinstance(node, ast.UnaryOp):
        return not _holds(node.operand, test_id)
    return _word_of(node) in test_id


def _as_awk(node: ast.expr) -> str:
    """Return a condition on the variable `id`, which is in lower case."""
    if isinstance(node, ast.BoolOp):
        operator = " && " if isinstance(node.op, ast.And) else " || "
        return f"({operator.join(map(_as_awk, node.values))})"
    if isinstance(node, ast.UnaryOp):
        return f"(!{_as_awk(node.operand)})"
    return f'index(id, "{_word_of(node)}")'
