"""Between equations and the steps of format 1, for primitives whose parameters have changed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from jax._src.control.while_operands import JointLoop, take_loop
from jax._src.export import vocabulary
from jax._src.ops.slicing import with_strides

Params = dict[str, Any]


def _same(value: Any) -> Any:
    return value


class _Renamed(NamedTuple):
    stored: str
    current: str
    write: Callable[[Any], Any] = _same
    read: Callable[[Any], Any] = _same


def _platforms(current: str) -> _Renamed:
    def name_of(names: tuple[str, ...] | None) -> str:
        if names is not None and len(names) != 1:
            raise NotImplementedError(f"One branch for the platforms {names} cannot be exported.")
        return "default" if names is None else names[0]

    return _Renamed(
        "platforms",
        current,
        lambda branches: tuple(map(name_of, branches)),
        lambda names: tuple(None if name == "default" else (name,) for name in names),
    )


def _svd_algorithm(iterates: bool) -> Any:
    from jax._src.linalg.svd import SvdAlgorithm  # Most exports need no linear algebra.

    return SvdAlgorithm.QR if iterates else None


_RENAMED = {
    "cond": [_platforms("branches_platforms")],
    "eig": [
        _Renamed("left", "compute_left_eigenvectors"),
        _Renamed("right", "compute_right_eigenvectors"),
        _Renamed("vector_derivatives", "enable_eigvec_derivs"),
    ],
    "platform_index": [_platforms("platforms")],
    "schur": [_Renamed("with_vectors", "compute_schur_vectors")],
    "shard_map": [_Renamed("in_cuts", "in_specs"), _Renamed("out_cuts", "out_specs")],
    "svd": [_Renamed("iterates", "algorithm", lambda x: x is _svd_algorithm(True), _svd_algorithm)],
}


def to_stored(name: str, params: Params) -> Params:
    """An equation's parameters as the format has them. Its operands stay as they are."""
    params = dict(params)
    for parameter in _RENAMED.get(name, ()):
        if parameter.current in params:
            params[parameter.stored] = parameter.write(params.pop(parameter.current))
    if name == "while":
        params["cond_jaxpr"], params["body_jaxpr"] = take_loop(params)
    elif name == "eigh":
        params = {"symmetrize": False, "with_vectors": True} | params
    return with_strides(params) if name == "slice" else params


def from_stored(name: str, operands: list[Any], params: Params) -> tuple[list[Any], Params]:
    """The operands and parameters of the equation for a step."""
    params = params | {key: bool(params[key]) for key in params.keys() & vocabulary.FLAGS}
    for parameter in _RENAMED.get(name, ()):
        if parameter.stored in params:
            params[parameter.current] = parameter.read(params.pop(parameter.stored))
    if name == "while":  # In the format, both jaxprs take all operands.
        return JointLoop(params["cond_jaxpr"], params["body_jaxpr"]).separate(operands)
    return operands, params


def stored_order(name: str, results: list[Any]) -> list[Any]:
    """Rearranges results from either order to the other."""
    return results[::-1] if name == "eigh" else results  # The format has the values first.
