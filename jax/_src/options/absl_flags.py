"""Options as absl flags. Imported on demand, since absl is slow to load."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from absl import flags


def define(options: Iterable[Any], update: Callable[[str, Any], None]) -> None:
    """Defines the flags that are missing, so that parsing one calls `update`."""

    def parse_and_update(flag: flags.Flag[Any], text: str) -> None:
        type(flag).parse(flag, text)
        update(flag.name, flag.value)

    for option in options:
        if option.name in flags.FLAGS:
            continue
        definer: Callable[..., Any] = flags.DEFINE_string
        if isinstance(option.default, bool):
            definer = flags.DEFINE_boolean
        elif isinstance(option.default, int):
            definer = flags.DEFINE_integer
        elif isinstance(option.default, float):
            definer = flags.DEFINE_float
        definer(option.name, option.value, option.__doc__)
        flag: Any = flags.FLAGS[option.name]
        flag.parse = functools.partial(parse_and_update, flag)


def parse(names: Collection[str], argv: Sequence[str]) -> None:
    """Parses the named flags, and leaves the others for the program's own call to absl."""
    ours = flags.FlagValues()
    for name in names:
        ours[name] = flags.FLAGS[name]
    ours(list(itertools.takewhile(lambda argument: argument != "--", argv)), known_only=True)
