"""Stopping a running program to look at the variables of the functions that were traced."""

from __future__ import annotations

import cmd
import linecache
import pprint
import sys
import threading
import traceback
import types
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

from jax._src.api.callbacks import debug_callback
from jax._src.base import source
from jax._src.core.refs import Ref
from jax._src.core.trace import Tracer, current_trace
from jax._src.core.values import Array, as_array
from jax._src.debugging.messages import Hollow
from jax._src.pytrees import tree

_LINES_BEFORE, _LINES_AFTER = 3, 2

# Two programs that stop at once would read each other's commands.
_terminal = threading.RLock()


def breakpoint(
    *,
    backend: str | None = None,
    filter_frames: bool = True,
    num_frames: int | None = None,
    ordered: bool = False,
    token: Any = None,
    **kwargs: Any,
) -> Any:
    """Opens a debugger each time that the program gets here, also under `jit`.

    It shows the frames as they were traced, with the values of this run in their variables. Type
    `help` for its commands.

    Args:
      backend: None or 'cli', which is the only debugger.
      filter_frames: whether to hide Javelin's own frames.
      num_frames: how many frames to keep, from the innermost. Each of their arrays is computed.
      ordered: as for `jax.debug.callback`.
      token: a pytree of arrays that are computed before the program stops. It is returned.
      kwargs: `stdin` and `stdout`, to use in place of the terminal.
    """
    if backend not in (None, "cli"):
        raise ValueError(f"The only debugger backend is 'cli', got {backend!r}.")
    if unknown := kwargs.keys() - {"stdin", "stdout"}:
        raise TypeError(f"breakpoint got unexpected keyword arguments: {sorted(unknown)}.")
    if num_frames is not None and num_frames < 1:
        raise ValueError(f"breakpoint needs at least one frame, got num_frames={num_frames}.")
    stack = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    while stack and source.is_internal(stack[0].f_code):
        del stack[0]
    stack = [frame for frame in stack if not (filter_frames and source.is_internal(frame.f_code))]
    captured = [_capture(frame) for frame in stack[:num_frames]]
    frames = [frame for frame, _ in captured]

    def stop(arrays: list[list[list[Array]]], _: Any) -> None:
        with _terminal:
            _Debugger(list(map(_Frame.filled, frames, arrays)), **kwargs).cmdloop("Entering jdb:")

    waited_for = tree.map(as_array, token)
    debug_callback(stop, [arrays for _, arrays in captured], waited_for, ordered=ordered)
    return token


class _Frame(NamedTuple):
    """A variable that holds traced values is `Hollow` until the program runs."""

    code: types.CodeType
    line: int
    globals: dict[str, Any]
    locals: dict[str, Any]

    def filled(self, arrays: list[list[Array]]) -> _Frame:
        remaining = iter(arrays)
        values = {
            name: _rebuilt(value, next(remaining)) if isinstance(value, Hollow) else value
            for name, value in self.locals.items()
        }
        return self._replace(locals=values)


def _rebuilt(hollow: Hollow, arrays: list[Array]) -> Any:
    try:
        return hollow.fill(arrays)
    except Exception as error:  # One odd variable must not keep the others from being seen.
        return f"<cannot be rebuilt: {error!r}>"


def _capture(frame: types.FrameType) -> tuple[_Frame, list[list[Array]]]:
    variables, arrays = dict(frame.f_locals), []
    for name, value in variables.items():
        try:
            if not any(isinstance(leaf, Tracer | Ref) for leaf in tree.leaves(value)):
                continue
            variables[name], held = Hollow.of(tree.map(_unless_ended, value))
        except Exception:  # It is no pytree, so it is shown as it is.
            continue
        arrays.append(held)
    return _Frame(frame.f_code, frame.f_lineno, frame.f_globals, variables), arrays


def _unless_ended(leaf: Any) -> Any:
    if isinstance(leaf, Tracer | Ref) and not current_trace().is_live(leaf):
        return f"<{leaf.aval} of a transformation that has ended>"
    return leaf


class _Debugger(cmd.Cmd):
    prompt = "(jdb) "

    def __init__(
        self, frames: Sequence[_Frame], stdin: IO[str] | None = None, stdout: IO[str] | None = None
    ) -> None:
        super().__init__(stdin=stdin, stdout=stdout)
        self.use_rawinput = stdin is None
        self._frames, self._depth = frames, 0

    def default(self, line: str) -> None:
        self.do_p(line)

    def do_p(self, expression: str) -> None:
        """p EXPRESSION: shows its value in the current frame. The `p` may be left out."""
        self._show(expression, repr)

    def do_pp(self, expression: str) -> None:
        """pp EXPRESSION: the same, laid out by pprint."""
        self._show(expression, pprint.pformat)

    def do_locals(self, _: str) -> None:
        """locals: shows each variable of the current frame."""
        for name, value in self._frames[self._depth].locals.items():
            self._write(f"{name} = {value!r}")

    def do_up(self, _: str) -> None:
        """u(p): moves to the frame of the caller."""
        self._move(1, "At topmost frame.")

    def do_down(self, _: str) -> None:
        """d(own): moves to the frame that this one called."""
        self._move(-1, "At bottommost frame.")

    def do_list(self, _: str) -> None:
        """l(ist): shows the source around the current line."""
        code, line, *_rest = self._frames[self._depth]
        self._write(f"> {code.co_filename}({line})")
        last = max(end for _, end, *_columns in code.co_positions() if end is not None)
        for number in range(
            max(line - _LINES_BEFORE, code.co_firstlineno), line + _LINES_AFTER + 1
        ):
            if number <= last:
                text = linecache.getline(code.co_filename, number).rstrip("\n")
                self._write(("->  " if number == line else "    ") + text)

    def do_where(self, _: str) -> None:
        """w(here), bt: shows the frames, the innermost last."""
        self._write("Traceback:")
        for code, line, *_rest in reversed(self._frames):
            text = linecache.getline(code.co_filename, line).strip() or "<no source>"
            self._write(f'  File "{code.co_filename}", line {line}\n    {text}')

    def do_continue(self, _: str) -> bool:
        """c(ont(inue)): lets the program go on."""
        return True

    def do_quit(self, _: str) -> None:
        """q(uit), exit: ends the program with an error."""
        raise RuntimeError("The program was ended from its debugger.")

    do_u, do_d, do_l, do_w, do_bt = do_up, do_down, do_list, do_where, do_where
    do_c = do_cont = do_continue
    do_q = do_exit = do_EOF = do_quit  # noqa: N815

    def _show(self, expression: str, describe: Any) -> None:
        frame = self._frames[self._depth]
        try:
            # One namespace, so that comprehensions see the variables too.
            self._write(describe(eval(expression, frame.globals | frame.locals)))
        except Exception as error:
            self._write(f"*** {traceback.format_exception_only(error)[-1].strip()}")

    def _move(self, step: int, complaint: str) -> None:
        if 0 <= self._depth + step < len(self._frames):
            self._depth += step
        else:
            self._write(complaint)
        self.do_list("")

    def _write(self, text: str) -> None:
        self.stdout.write(text + "\n")
