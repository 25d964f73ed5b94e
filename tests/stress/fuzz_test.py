"""Damaged and hostile exports and cache entries. SEEDS makes the search longer."""

import contextlib
import copy
import functools
import os
import random

import pytest

import jax
import jax.numpy as jnp
from jax import export
from jax._src.export import container, vocabulary
from jax._src.export.reading import Reader
from jax._src.export.writing import Code, Writer
from jax._src.host import disk_cache
from jax._src.options import config
from tests.export.stored import BLOB
from tests.samples import SAMPLES
from tests.stress.support import capped
from tests.support import each_seed, equations

ODD_VALUES = [None, True, False, -1, 0, 1, 2, 3, 64, 2**31, -(2**63), 10**30, 0.5, float("nan")]
ODD_VALUES += ["", "b", "os.system", '"}\n', "int8", "bool", "complex64", "key<fry>", [], [0], {}]
ODD_VALUES += [[[]], [0, 0], [-1], {"program": 0}, {"constant": 0}, {"dimension": "b"}]


def damaged(rng, data):
    """`data` with bytes flipped, dropped, repeated or replaced, at one place."""
    start = rng.choice([rng.randrange(len(data)), rng.randrange(min(len(data), 48))])
    end = min(start + rng.choice([1, 1, 8, 500, len(data)]), len(data))
    part = data[start:end]
    flipped = bytes([part[0] ^ 1 << rng.randrange(8)]) + part[1:]
    other = rng.choice([flipped, b"", part * 2, b"\xff" * len(part), rng.randbytes(len(part))])
    return data[:start] + (flipped if other == part else other) + data[end:]


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def mutate(rng, tree):
    every = list(places(tree))
    (holder, key), (other, at) = rng.choice(every), rng.choice(every)
    old, draw = holder[key], rng.random()
    if draw < 0.1:
        del holder[key]
    elif draw < 0.5 and type(old) is int:
        holder[key] = rng.choice([old + 1, old - 1, -old, 2 * old, 0, 2**31, 2**62])
    elif draw < 0.5 and type(old) is list:
        holder[key] = rng.choice([old[::-1], old[1:], old + copy.deepcopy(old[-1:])])
    else:
        holder[key] = copy.deepcopy(rng.choice(ODD_VALUES) if draw < 0.85 else other[at])


@functools.cache
def stored_sample(number):
    sample = SAMPLES[number]
    args = sample.arguments(sample.dtypes[0])
    try:
        return export.export(jax.jit(sample.function))(*args).serialize()
    except NotImplementedError:  # Callbacks.
        return BLOB


def steps_of(manifest):
    return [step for program in manifest["functions"][0]["programs"] for step in program["steps"]]


def is_quick(jaxpr):
    """Whether running it takes little time. That a program may take long is no fault."""
    eqns = list(equations(jaxpr))
    sizes = [x.aval.size for eqn in eqns for x in eqn.outvars]
    steps = [eqn.params["length"] for eqn in eqns if eqn.primitive.name == "scan"]
    return max(sizes + steps, default=0) < 10**5 and all(x.primitive.name != "while" for x in eqns)


def load_and_run(blob):
    """How far it gets. A file that loads may still be refused, but nothing may crash or hang."""
    try:
        loaded = export.deserialize(blob)
    except ValueError as error:
        assert str(error).startswith("Cannot deserialize")
        return "refused"
    shapes = [[x if type(x) is int else 2 for x in aval.shape] for aval in loaded.in_avals]
    types = map(jax.ShapeDtypeStruct, shapes, [aval.dtype for aval in loaded.in_avals])
    args, kwargs = loaded.in_tree.unflatten(types)
    try:
        traced = jax.jit(loaded.call).trace(*args, **kwargs)
        if not is_quick(traced.jaxpr) or any(x.size > 10**5 for x in traced.jaxpr.in_avals):
            return "loaded"
        args, kwargs = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), (args, kwargs))
        results = jax.tree.leaves(jax.block_until_ready(loaded.call(*args, **kwargs)))
    except Exception:
        return "loaded"
    assert [(x.dtype, x.ndim) for x in results] == [(x.dtype, x.ndim) for x in loaded.out_avals]
    return "ran"


def outcome_of(manifest, data):
    """The declared results are made to fit first, as someone who meant harm would do."""
    manifest = copy.deepcopy(manifest)
    with capped():
        with contextlib.suppress(Exception):
            function, arrays = (
                manifest["functions"][0],
                container.read_arrays(manifest["arrays"], data),
            )
            code = Code(function["programs"], [arrays[i] for i in function["constants"]])
            function["results"] = list(map(Writer().type, Reader(code).main().out_avals))
        return load_and_run(container.pack(manifest, [data]))


@pytest.mark.filterwarnings("ignore")
@each_seed(8)
def test_an_export_that_was_changed_and_has_the_right_checksum(seed):
    rng, outcomes = random.Random(seed), []
    for _ in range(40):
        blob = stored_sample(rng.randrange(len(SAMPLES))) if rng.random() < 0.9 else BLOB
        manifest, data = container.unpack(blob)
        del manifest["functions"][1:]
        parameters = rng.choice([step[3] for step in steps_of(manifest) if step[3]] or [manifest])
        programs = manifest["functions"][0]["programs"]
        mutate(rng, rng.choice([manifest, programs, parameters, parameters]))
        outcomes.append(outcome_of(manifest, data))
    assert "refused" in outcomes


def one_of_each_primitive():
    numbers = {sample.primitive: i for i, sample in enumerate(SAMPLES)}.values()
    return [container.unpack(stored_sample(number)) for number in numbers]


@pytest.mark.filterwarnings("ignore")
def test_every_parameter_out_of_its_range():
    tried = set()
    for manifest, data in one_of_each_primitive():
        for _, name, _, parameters in steps_of(manifest):
            for key in [key for key in parameters if (name, key) not in tried]:
                tried.add((name, key))
                original = parameters[key]
                assert (type(original) is bool) == (key in vocabulary.FLAGS), key
                for value in (2**40, -1, 2):
                    parameters[key] = [value] * len(original) if type(original) is list else value
                    outcome_of(manifest, data)
                parameters[key] = original
    assert len(tried) > 150


@pytest.mark.filterwarnings("ignore")
@each_seed(1)
def test_every_primitive_with_an_input_of_another_type(seed):
    rng, outcomes = random.Random(seed), set()
    for manifest, data in one_of_each_primitive():
        if inputs := manifest["functions"][0]["programs"][-1]["inputs"]:
            chosen = rng.choice(inputs)
            shapes = [[], chosen["shape"][1:], [*chosen["shape"][:-1], rng.choice([0, 1, 70])]]
            dtypes = ["bool", "int4", "uint8", "float16", "float32", "complex64", "key<fry>"]
            chosen |= rng.choice([{"shape": rng.choice(shapes)}, {"dtype": rng.choice(dtypes)}])
            outcomes.add(outcome_of(manifest, data))
    assert outcomes >= {"refused", "ran"}


def test_what_the_fuzzer_starts_from_runs():
    assert {load_and_run(blob) for blob in (BLOB, stored_sample(0))} == {"ran"}


@each_seed(2)
def test_any_damage_to_an_export_is_noticed(seed):
    rng = random.Random(seed)
    for _ in range(500):
        with pytest.raises(ValueError, match="Cannot deserialize"):
            export.deserialize(damaged(rng, BLOB))


def nested(depth, inner, wrap):
    return functools.reduce(lambda x, _: wrap(x), range(depth), inner)


BOMBS = {
    "brackets": ("constraints", ["(" * 100_000 + "b >= 1"]),
    "powers": ("constraints", [nested(9, "(b + 9)", "({})^16".format) + " >= 1"]),
    "digits": ("constraints", ["b >= " + "9" * 10**6]),
    "maxima": ("constraints", [nested(60, "b", "max({}, mod(b, 7) * b)".format) + " == b + 1"]),
    "quotients": ("constraints", [nested(9, "b", "floordiv(({})^16, b + 3)".format) + " <= 0"]),
    "constraints": ("constraints", [f"{i}*b + c{i % 5} >= {i}*d{i}" for i in range(1, 300)]),
    "mesh": ("mesh", {"mesh": [[2**40, 2**40], ["x", "y"]]}),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_few_bytes_cannot_keep_the_reader_busy(name, monkeypatch):
    monkeypatch.setattr("jax._src.export.exporting._MOST_BOUNDS", 0)  # It would take seconds.
    (manifest, data), (key, value) = container.unpack(BLOB), BOMBS[name]
    manifest["functions"][-1][key] = value
    with capped():
        assert load_and_run(container.pack(manifest, [data])) in ("refused", "loaded", "ran")


@pytest.fixture
def entry(tmp_path):
    with config.enable_compilation_cache(True), config.compilation_cache_dir(tmp_path):
        assert doubles_afresh()
        (path,) = tmp_path.iterdir()
        yield path


def doubles_afresh():
    jax.clear_caches()
    return jax.jit(lambda x: 2 * x)(21).item() == 42


@each_seed(2)
def test_a_damaged_cache_entry_never_reaches_xla(entry, seed):
    rng, good = random.Random(seed), entry.read_bytes()
    for i in range(300):
        entry.write_bytes(damaged(rng, good))
        with pytest.raises(ValueError, match="corrupt"):
            disk_cache.read(str(entry.parent), entry.stem)
        assert i % 100 or doubles_afresh()


@each_seed(2)
def test_an_entry_that_cannot_be_read_is_compiled_again(entry, seed):
    """With the right checksum. Changed machine code is beyond this: only its owner can write it."""
    rng, good = random.Random(seed), disk_cache.read(str(entry.parent), entry.stem)
    for payload in [b"", rng.randbytes(99), *(good[: rng.randrange(len(good))] for _ in range(6))]:
        disk_cache.write(str(entry.parent), entry.stem, payload)
        assert doubles_afresh()


def test_an_entry_larger_than_memory_is_not_read(entry):
    os.truncate(entry, 2**40)
    with capped():
        assert doubles_afresh()
