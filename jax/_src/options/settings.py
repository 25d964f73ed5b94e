"""Setting options globally, by environment variable, by absl flag, or for a block in one thread."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from _javelin import native

from jax._src.options.blocks import Block


class Context:
    """The values of all options at one moment. Interned and immutable.

    An option called `jax_enable_x64` is the attribute `enable_x64`.
    """

    cache_key: Context
    """One object for all contexts that differ only in options which tracing cannot see."""

    has_debug_checks: bool
    """Whether an option asks for results to be inspected as they are computed."""

    has_guards: bool
    """Whether an option may refuse an operation or a transfer before it happens."""

    is_watched: bool
    """Whether either holds. It is all that a program which uses neither has to look at."""

    bypasses_python: bool

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Unrecognized config option: jax_{name}")


class Option:
    """One setting. Calling it gives a context manager that sets it for the current thread."""

    def __init__(
        self,
        name: str,
        default: Any,
        description: str,
        *,
        choices: tuple[str, ...] = (),
        least: int = 0,
        affects_tracing: bool = False,
    ) -> None:
        self.name, self.default, self.choices, self.least = name, default, choices, least
        self.attribute = name.removeprefix("jax_")
        self.affects_tracing = affects_tracing
        self.before_update: Callable[[Any], None] = lambda value: None
        self.__doc__ = description
        _options[name] = self
        text = os.environ.get(name.upper())
        _global_values[name] = self.parse(text) if text else default

    @property
    def value(self) -> Any:
        return getattr(current(), self.attribute)

    def __call__(self, new_val: Any = True) -> Block:
        # Only this option goes back, since others may have been set for longer than the block.
        override = functools.partial(_override, self.name)
        return Block(functools.partial(override, self.checked(new_val)), override)

    def get_global(self) -> Any:
        """The value outside all `with` blocks."""
        return _global_values[self.name]

    def set_global(self, value: Any) -> None:
        """Sets it for all threads, except where a `with` block overrides it."""
        self.before_update(value)
        _global_values[self.name] = self.checked(value)
        native.set_global_context(_resolve({}))

    def parse(self, text: str) -> Any:
        """The value that `text` stands for in an environment variable."""
        if isinstance(self.default, bool):
            return self.checked(_TRUTH_VALUES.get(text.lower(), text))
        if isinstance(self.default, int | float):
            with contextlib.suppress(ValueError):
                return self.checked(type(self.default)(text))
        return self.checked(text)

    def checked(self, value: Any) -> Any:
        if isinstance(self.default, bool):
            if value in (True, False):
                return bool(value)
            expected = "true or false"
        elif isinstance(self.default, int | float):
            if isinstance(value, int | type(self.default)) and value >= self.least:
                return value
            kind = "integer" if isinstance(self.default, int) else "number"
            expected = f"a nonnegative {kind}" + ", or -1" * (self.least < 0)
        else:
            value = os.fspath(value) if isinstance(value, os.PathLike) else value
            if value is None is self.default:
                return value
            if isinstance(value, str) and (not self.choices or value in self.choices):
                return value
            expected = f"one of {', '.join(self.choices)}" if self.choices else "a string"
        raise ValueError(f"{self.name} must be {expected}, got {value!r}.")


class OptionGroup(Option):
    """A setting that sets several others, each of which can then be set by itself again."""

    def __init__(self, name: str, description: str, members: Sequence[Option]) -> None:
        super().__init__(name, None, description, choices=members[0].choices)
        self._members = members
        for member in members:
            _global_values[member.name] = member.get_global() or self.get_global()

    def set_global(self, value: Any) -> None:
        super().set_global(value)
        for member in self._members:
            member.set_global(value)

    def __call__(self, new_val: Any = True) -> Block:
        names = [option.name for option in (self, *self._members)]

        def override(values: Sequence[Any]) -> list[Any]:
            return list(map(_override, names, values))

        return Block(functools.partial(override, [self.checked(new_val)] * len(names)), override)


class ObjectOption(Option):
    """A setting whose value is any hashable object. It has no environment variable and no flag."""

    def parse(self, text: str) -> Any:
        return self.default

    def checked(self, value: Any) -> Any:
        hash(value)
        return value


class State(ObjectOption):
    """Something that a thread carries like an option, and that `jax.config` does not show."""

    def __init__(self, name: str, default: Any = None, affects_tracing: bool = True) -> None:
        super().__init__(name, default, "", affects_tracing=affects_tracing)
        native.set_global_context(_resolve({}))

    def swap(self, value: Any) -> Any:
        """Sets it for the current thread until further notice. Returns what it was."""
        previous = self.value
        _override(self.name, value)
        return previous


class Config:
    """The object `jax.config`. Options read as attributes, and change through `update`."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        return self.read(name)

    def read(self, name: str) -> Any:
        """The option's value in the current thread."""
        return ignored[name] if name in ignored else _find(name).value

    @property
    def x64_enabled(self) -> bool:
        return current().enable_x64

    @property
    def values(self) -> dict[str, Any]:
        return {
            name: option.value for name, option in _options.items() if not isinstance(option, State)
        }

    def update(self, name: str, val: Any) -> None:
        """Sets an option for all threads, except where a `with` block overrides it.

        >>> jax.config.update("jax_enable_x64", False)
        """
        if name in ignored:
            ignored[name] = val
        else:
            _find(name).set_global(val)

    def config_with_absl(self) -> None:
        """Defines an absl flag for each option. Flags take effect as absl parses them."""
        from jax._src.options import absl_flags

        plain = [option for option in _options.values() if not isinstance(option, ObjectOption)]
        absl_flags.define(plain, self.update)

    def parse_flags_with_absl(self) -> None:
        """Defines the absl flags, and applies those `--jax_` flags that are in `sys.argv` now."""
        from jax._src.options import absl_flags

        self.config_with_absl()
        absl_flags.parse(
            [o.name for o in _options.values() if not isinstance(o, ObjectOption)], sys.argv
        )


def thread_overrides() -> dict[str, Any] | None:
    """What the current thread has set. `native.swap_overrides` gives another thread the same."""
    overrides = native.swap_overrides(None)
    native.swap_overrides(overrides)
    return overrides


def _override(name: str, value: Any) -> Any:
    """Sets a value for the current thread, and returns the one that it had. Either may be unset."""
    overrides = dict(thread_overrides() or {})
    previous = overrides.pop(name, _UNSET)
    if value is not _UNSET:
        overrides[name] = value
    native.swap_overrides(overrides or None)
    return previous


def _find(name: str) -> Option:
    if name not in _options or isinstance(_options[name], State):
        raise AttributeError(f"Unrecognized config option: {name}")
    return _options[name]


def _intern(values: dict[str, Any]) -> Context:
    key = (*values.values(), *map(type, values.values()))  # Or 1, 1.0 and True would be one value.
    if key not in _contexts:
        context = Context()
        vars(context).update({_options[name].attribute: value for name, value in values.items()})
        context.has_debug_checks = any(
            values[f"jax_{name}"] for name in ("checked", "debug_nans", "debug_infs")
        )
        context.has_guards = not values.get("unguarded") and any(
            values.get(name) not in (False, None, "allow") for name in _GUARDS
        )
        context.is_watched = context.has_debug_checks or context.has_guards
        context.bypasses_python = values["jax_fast_paths"] and not (
            context.is_watched or values.get("profiled")
        )
        traced = {n: values[n] if o.affects_tracing else o.default for n, o in _options.items()}
        context.cache_key = context if traced == values else _intern(traced)
        _contexts.setdefault(key, context)
    return _contexts[key]


def differences(old: Context, new: Context) -> list[str]:
    """The attributes of the options that differ."""
    names = (option.attribute for option in _options.values())
    return [name for name in names if getattr(old, name) != getattr(new, name)]


def _resolve(overrides: dict[str, Any]) -> Context:
    return _intern(_global_values | overrides)


_TRUTH_VALUES = dict.fromkeys(["1", "t", "true", "y", "yes", "on"], True) | dict.fromkeys(
    ["0", "f", "false", "n", "no", "off"], False
)
_GUARDS = (
    "jax_no_execution",
    "jax_debug_key_reuse",
    "guarded_thread",
    "jax_transfer_guard_host_to_device",
    "jax_transfer_guard_device_to_device",
    "jax_transfer_guard_device_to_host",
)
_UNSET = object()
_options: dict[str, Option] = {}
ignored: dict[str, Any] = {}
"""Options that can be set and read, but have no effect, and so are no part of a `Context`."""
_global_values: dict[str, Any] = {}
_contexts: dict[tuple[Any, ...], Context] = {}

current: Callable[[], Context] = native.current_context


def make_user_context(default_value: Any = None) -> State:
    """A setting of your own that tracing can see, so that each value of it compiles anew.

    Read it as `.value`, and call it with a hashable value to set it for a `with` block.
    """
    return State(f"user_context_{len(_options)}", default_value)


native.install_hooks(resolve_context=_resolve)
