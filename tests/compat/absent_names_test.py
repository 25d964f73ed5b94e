"""Names that exist only for libraries to import must say so when they are used."""

import pytest

import jax
from jax._src.cudnn import fused_attention_stablehlo
from jax.experimental import colocated_python
from jax.experimental.array_serialization import serialization
from jax.experimental.colocated_python.serialization import DeviceList


@pytest.mark.parametrize(
    "use",
    [
        serialization.GlobalAsyncCheckpointManager,
        serialization.GlobalAsyncCheckpointManagerBase,
        lambda: serialization.get_tensorstore_spec("folder"),
        lambda: colocated_python.colocated_cpu_devices(jax.devices()),
        lambda: colocated_python.colocated_python(abs),
        lambda: DeviceList(jax.devices()),
        fused_attention_stablehlo.check_cudnn_version,
    ],
)
def test_using_the_name_raises(use):
    with pytest.raises(NotImplementedError, match="Javelin has no"):
        use()


def test_a_colocated_class_can_be_defined_but_not_made():
    @colocated_python.colocated_python_class
    class Worker:
        pass

    with pytest.raises(NotImplementedError, match="colocated_python_class"):
        Worker()
