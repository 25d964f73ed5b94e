"""Text that is formatted when a program runs, with values that were traced."""

from __future__ import annotations

import dataclasses
import re
import string
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core.refs import Ref
from jax._src.core.values import Array, as_array
from jax._src.pytrees import tree


@dataclasses.dataclass(frozen=True, eq=False)
class Hollow:
    """A pytree without its arrays. Its other leaves, such as strings, stay as they are."""

    structure: tree.PyTreeDef
    is_array: Mask
    others: list[Any]

    @classmethod
    def of(cls, value: Any) -> tuple[Hollow, list[Array]]:
        leaves, structure = tree.flatten(value)
        leaves = [ops.read_ref(x) if isinstance(x, Ref) else x for x in leaves]
        is_array = tuple(
            isinstance(x, Array) or (isinstance(x, np.ndarray) and x.dtype.kind in "biufc")
            for x in leaves
        )
        arrays = list(map(as_array, masks.where(is_array, leaves)))
        return cls(structure, is_array, masks.where_not(is_array, leaves)), arrays

    def fill(self, arrays: Sequence[Any]) -> Any:
        return self.structure.unflatten(masks.merge(self.is_array, arrays, self.others))


@dataclasses.dataclass(frozen=True, eq=False)
class Message:
    """A format string with its arguments, and NumPy's print options as they were then."""

    text: str
    arguments: Hollow
    print_options: dict[str, Any]

    @classmethod
    def of(
        cls, text: str, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[Message, list[Array]]:
        if not isinstance(text, str):
            raise TypeError(f"The message must be a format string, got {text!r}.")
        arguments, arrays = Hollow.of((args, kwargs))
        return cls(text, arguments, dict(np.get_printoptions())), arrays

    @property
    def key(self) -> Hashable:
        """It is equal for messages that read the same for the same arrays."""
        hollow = self.arguments
        return (
            self.text,
            hollow.structure,
            hollow.is_array,
            repr((hollow.others, self.print_options)),
        )

    def format(self, arrays: Sequence[Any]) -> str:
        args, kwargs = self.arguments.fill(arrays)
        with np.printoptions(**self.print_options):
            return self.text.format(*args, **kwargs)


def check_format(text: str, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """Raises now, and not from the running program, if fields and arguments do not match."""
    used: set[int | str] = set()
    unnumbered = 0

    def visit(part: str) -> None:
        nonlocal unnumbered
        for _, field, spec, _ in string.Formatter().parse(part):
            if field is not None:
                name = re.split(r"[.\[]", field)[0]
                used.add(int(name) if name.isdecimal() else name or unnumbered)
                unnumbered += not name
                visit(spec or "")

    visit(text)
    given = {*range(len(args)), *kwargs}
    for key in sorted(used - given, key=str):
        error = IndexError if isinstance(key, int) else KeyError
        raise error(f"The format string {text!r} has a field {{{key}}}, but no such argument.")
    if unused := given - used:
        kind = "keyword" if unused <= kwargs.keys() else "positional"
        raise ValueError(
            f"Unused {kind} arguments: the format string {text!r} has no field for "
            f"{sorted(unused, key=str)}. You may be passing an f-string, which is formatted too "
            'early. Write "x = {}" and pass x after it.'
        )
