"""A module as XLA sees it before it optimizes. PJRT has no call for that, so XLA dumps it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from jax._src.base.errors import JaxRuntimeError
from jax._src.base.protobuf import Message
from jax._src.devices.backends import Device
from jax._src.xla import compiler


@dataclasses.dataclass(frozen=True, repr=False)
class XlaComputation:
    """A module in HLO."""

    _text: str
    _proto: bytes
    _graph: str

    def name(self) -> str:
        return Message(self._proto).text(1)

    def as_hlo_text(self) -> str:
        return self._text

    def as_hlo_dot_graph(self) -> str:
        """The entry computation, for Graphviz."""
        return self._graph

    def as_serialized_hlo_module_proto(self) -> bytes:
        return self._proto


def from_stablehlo(text: str, devices: Sequence[Device]) -> XlaComputation:
    """Costs a compilation, at the lowest effort."""
    import tempfile  # These are slow to import.
    from pathlib import Path

    with tempfile.TemporaryDirectory() as folder:
        flags = {f"xla_dump_hlo_as_{form}": True for form in ("text", "proto", "dot")}
        # The metadata would give lines of the StableHLO text, and none of the user's.
        flags["xla_dump_disable_metadata"] = True
        options = {"xla_dump_to": folder, "xla_backend_optimization_level": 0, **flags}
        compiler.compile_uncached(text, devices, compiler.as_flags(options))

        def dumped(suffix: str) -> bytes:
            for path in sorted(Path(folder).glob(f"*.before_optimizations.{suffix}")):
                return path.read_bytes()
            raise JaxRuntimeError("XLA did not show its HLO. Do XLA_FLAGS limit what it dumps?")

        module = Message(dumped("hlo.pb")).data(1)
        return XlaComputation(dumped("txt").decode(), module, dumped("dot").decode())
