"""The recipe keys of a matrix."""

from typing import Any

from workbench.engine.recipe import readers
from workbench.engine.recipe.keys import ListKey, NamesKey, Options


class ExclusionsKey(ListKey):
    """In a file, an exclusion may also be a table from axes to values."""

    def split(self, typed: Any) -> list[str]:
        if isinstance(typed, list):
            typed = [self._as_rule(entry) if isinstance(entry, dict) else entry for entry in typed]
        return super().split(typed)

    @staticmethod
    def _as_rule(table: dict[str, Any]) -> str:
        return ",".join(f"{axis}={value}" for axis, value in table.items())


class MatrixOptions(Options):
    ONLY_FOR = "matrix"

    each_jax = ListKey(69, "SOURCE", "A JAX of the matrix.", label="JAX commits", read=readers.source, separator=",")
    each_xla = ListKey(70, "SOURCE", "An XLA of the matrix.", label="XLA commits", read=readers.source, separator=",")
    each_python = NamesKey(71, "LIST", "The Pythons of the matrix.", label="Pythons", read=readers.program)
    each_rocm = ListKey(72, "ROCM", "A ROCm of the matrix.", label="ROCms", read=readers.path_or_url, separator=",")
    each_gfx = NamesKey(
        73, "LIST", "The targets or families of the matrix. A+B is one cell.", label="Targets", read=readers.gfx
    )
    each_container = NamesKey(74, "LIST", "The images of the matrix.", label="Images", read=readers.image)
    exclude = ExclusionsKey(75, "AXIS=VALUE,…", "Leave out the cells that match all of these.", label="Leave out")
