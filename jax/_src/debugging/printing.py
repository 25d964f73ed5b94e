"""Printing and logging the values that a transformed or compiled function computes."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from jax._src.api.callbacks import debug_callback
from jax._src.base import source
from jax._src.debugging.messages import Message, check_format


def debug_print(
    fmt: str | None = None,
    *args: Any,
    ordered: bool = False,
    partitioned: bool = False,
    skip_format_check: bool = False,
    **kwargs: Any,
) -> Any:
    """Prints values when the program runs, also under `jit` and other transformations.

    Python's `print` runs while a function is traced, and so shows only placeholders. This prints
    once for each call, each step of a loop and each example of a `vmap`.

    Args:
      fmt: a format string for `str.format`. An f-string would be filled in too early. Without it,
        this returns a function that takes it and the arguments.
      *args: the values for its positional fields.
      ordered: has no effect, since lines are always printed in the program's order.
      partitioned: has no effect. On a mesh, whole arrays are printed, except in `shard_map`.
      skip_format_check: allows arguments that `fmt` has no field for.
      **kwargs: the values for its named fields.

    Examples:
      >>> @jax.jit
      ... def f(x):
      ...     jax.debug.print("x = {:.1f}, twice that = {y}", x, y=2 * x)
      >>> f(2.0)
      x = 2.0, twice that = 4.0
      >>> f(3.0)
      x = 3.0, twice that = 6.0
    """
    options = {"ordered": ordered, "partitioned": partitioned}
    return _show(_write_line, options, skip_format_check, fmt, *args, **kwargs)


def debug_log(
    fmt: str | None = None,
    *args: Any,
    ordered: bool = False,
    partitioned: bool = False,
    skip_format_check: bool = False,
    **kwargs: Any,
) -> Any:
    """Like `jax.debug.print`, but gives `logging` a record of level INFO that names the line."""
    options = {"ordered": ordered, "partitioned": partitioned}
    return _show(_log, options, skip_format_check, fmt, *args, **kwargs)


def _show(
    write: Callable[[str, source.Location], None],
    options: dict[str, bool],
    skip_format_check: bool,
    fmt: str | None,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    if fmt is None:
        if args or kwargs:
            raise TypeError("There are arguments to show, but no format string.")
        return source.api_boundary(functools.partial(_show, write, options, skip_format_check))
    message, arrays = Message.of(fmt, args, kwargs)
    if not skip_format_check:
        check_format(fmt, args, kwargs)
    location = source.capture()

    def show(*values: Any) -> None:
        write(message.format(values), location)

    debug_callback(show, *arrays, **options)
    return None


def _write_line(text: str, _: source.Location) -> None:
    sys.stdout.write(text + "\n")  # In one piece, since other threads may print too.


def _log(text: str, location: source.Location) -> None:
    import logging  # Slow to import.

    logger = logging.getLogger("jax._src.debugging")
    if logger.isEnabledFor(logging.INFO):
        file, line, name = "<unknown>", 0, None
        if location:
            file, name = location[0].co_filename, location[0].co_name
            line = source.line_number(location)
        logger.handle(
            logger.makeRecord(logger.name, logging.INFO, file, line, text, (), None, name)
        )
