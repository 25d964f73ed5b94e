"""Eight threads at once."""

import contextlib
import dataclasses
import time

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax._src.base import caches
from jax._src.devices.placements import placement_of
from jax._src.types.array_type import ArrayType
from tests.stress import support
from tests.stress.support import in_eight_threads
from tests.support import run_python


def test_threads_trace_compile_call_and_delete_under_their_own_options():
    shared = jax.jit(jax.grad(lambda x: (x**2).sum()))

    def work(number):
        wide, is_strict, is_plain = number % 2 == 1, number & 2, number == 4
        promotion = jax.numpy_dtype_promotion("strict" if is_strict else "standard")
        with jax.enable_x64(wide), promotion, jax.disable_jit(is_plain):
            for step in range(12):
                size, factor = step % 3 + 1, number + step // 6
                own = jax.jit(lambda x, factor=factor: x * factor + 1, donate_argnums=0)
                x = shared(jnp.full(size, float(step), float))
                y = own(x)
                assert x.is_deleted() != is_plain
                assert y.dtype == ("float64" if wide else "float32")
                assert y.tolist() == [2 * step * factor + 1] * size
                with pytest.raises(ValueError) if is_strict else contextlib.nullcontext():
                    y + jnp.arange(size)
                y.delete()
                if number == step:
                    jax.clear_caches()
        return number

    assert in_eight_threads(work) == list(range(8))


def test_an_array_that_another_thread_takes_away_is_right_or_deleted():
    donating = jax.jit(lambda x: x + 1, donate_argnums=0)
    make, double = jax.jit(lambda: jnp.ones(5000)), jax.jit(lambda x: 2 * x)
    uses = [donating, donating, double, lambda x: x + x, lambda x: np.asarray(x) * 2]
    uses += [lambda x: 2 * jnp.sort(x), lambda x: 2 * np.from_dlpack(x)]
    current = [make()]

    def work(number):
        right = 0
        for _ in range(150):
            x = current[0]
            try:
                assert (np.asarray(uses[number % 7](x)) == 2).all()
                right += 1
            except RuntimeError as error:
                assert "has been deleted" in str(error)
            if number == 7:
                x.delete()
            if current[0].is_deleted():
                current[0] = make()
        return right

    assert sum(in_eight_threads(work)) > 0


@dataclasses.dataclass
class Slow:
    """A key that collides with all others, and lets other threads run while it is looked at."""

    value: int

    def __hash__(self):
        time.sleep(0)
        return 0

    def __eq__(self, other):
        time.sleep(0)
        return self.value == other.value


def test_a_table_survives_changes_while_its_keys_are_compared():
    table = caches.RecentlyUsed(4)

    def work(number):
        for step in range(60):
            key = (3 * number + step) % 11
            assert table.get(Slow(key)) in (None, key)
            table.put(Slow(key), key)
            table.keys()
            if step % 20 == number:
                table.cache_clear()

    in_eight_threads(work)
    # A dict's lookup can miss while another thread rebuilds it. The next `put` drops what stayed.
    table.put(Slow(11), 11)
    assert 1 <= len(table.keys()) <= 4


def test_caches_can_be_cleared_while_functions_are_made():
    def work(number):
        kept = [jax.jit(abs) if number else jax.clear_caches() for _ in range(200)]
        return len(kept)

    assert in_eight_threads(work) == [200] * 8


def test_threads_agree_on_what_is_interned():
    class SlowSharding(jax.sharding.SingleDeviceSharding):
        def __hash__(self):
            time.sleep(1e-4)
            return 0

    sharding = SlowSharding(jax.devices()[0])

    def work(_):
        types = [ArrayType((977, i), np.float32, manual_axes=(Slow(0),)) for i in range(30)]
        return [placement_of(sharding, True), *types]

    first, *others = in_eight_threads(work)
    assert {tuple(map(id, x)) for x in others} == {tuple(map(id, first))}


def test_the_first_use_of_everything_and_programs_on_several_devices():
    code = """
        import faulthandler, runpy, sys, jax, jax.numpy as jnp, numpy as np
        in_eight_threads = runpy.run_path(sys.argv[1])["in_eight_threads"]
        faulthandler.dump_traceback_later(100, exit=True)

        eye = np.eye(3, dtype="float32")
        first_uses = [
            lambda: jax.scipy.linalg.expm(0 * eye).trace(),
            lambda: jnp.linalg.inv(eye).sum(),
            lambda: jax.nn.softmax(eye).sum(),
            lambda: jax.random.permutation(jax.random.key(0), 3).sum(),
            lambda: jax.scipy.stats.norm.cdf(0.0) * 6,
            lambda: jnp.fft.fft(eye)[:, 0].real.sum(),
            lambda: jax.export.export(jax.jit(jnp.sum))(eye).call(eye),
            lambda: jax.scipy.special.gamma(3.0) + 1,
        ]
        normalize = jax.jit(lambda x: x / x.sum() * 28)
        nested = jax.jit(lambda x: jax.pure_callback(jax.jit(jnp.negative), x, x))

        def work(number):
            first = first_uses[number]()
            mesh = jax.sharding.Mesh(jax.devices("cpu"), "x")
            x = jax.device_put(jnp.arange(8.0), jax.NamedSharding(mesh, jax.P("x")))
            for _ in range(60):
                x = normalize(x)
            return round(float(first)), round(float(x[7])), int(nested(jnp.int32(number)))

        print(in_eight_threads(work))
    """
    output = run_python(code, support.__file__, JAX_NUM_CPU_DEVICES="4")
    assert output == str([(3, 7, -i) for i in range(8)])
