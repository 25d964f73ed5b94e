import collections
import dataclasses
import functools
import pickle
import random

import pytest

import jax
import jax.numpy as jnp
from jax import tree_util
from jax.flatten_util import ravel_pytree
from tests.support import assert_close

Point = collections.namedtuple("Point", "x y")


@tree_util.register_dataclass
@dataclasses.dataclass
class Layer:
    weight: object
    name: str = dataclasses.field(default="dense", metadata={"static": True})


@tree_util.register_pytree_node_class
@dataclasses.dataclass
class Box:
    content: object

    def tree_flatten(self):
        return [self.content], None

    @classmethod
    def tree_unflatten(cls, _, children):
        return cls(*children)


def random_tree(rng, depth):
    if depth == 0:
        return rng.choice([None, rng.random(), "text"])
    a, b = (random_tree(rng, rng.randrange(depth)) for _ in range(2))
    ordered, default = collections.OrderedDict(z=a, a=b), collections.defaultdict(list, z=a, a=b)
    return rng.choice(
        [(a, b), [a], {"z": a, "a": b}, Point(a, b), Layer(a), Box(b), ordered, default, (), {}]
    )


@pytest.mark.parametrize("seed", range(30))
def test_random_trees(seed):
    tree = [random_tree(random.Random(seed), 5), 0]
    leaves, structure = jax.tree.flatten(tree)
    assert structure.unflatten(leaves) == jax.tree.map(lambda _, x: x, tree, tree) == tree
    assert (
        [leaf for _, leaf in jax.tree.leaves_with_path(tree)]
        == structure.flatten_up_to(tree)
        == leaves
    )
    assert structure.children() == [jax.tree.structure(child) for child in tree]
    assert tree_util.treedef_tuple(structure.children()) == jax.tree.structure(tuple(tree))
    twin = pickle.loads(pickle.dumps(structure))
    assert (twin, hash(twin)) == (structure, hash(structure))
    pairs = jax.tree.map(lambda x: (x, x), tree)
    assert jax.tree.transpose(structure, jax.tree.structure((0, 0)), pairs) == (tree, tree)


@pytest.mark.parametrize("seed", range(30))
def test_structures_come_apart_and_together(seed):
    tree = [random_tree(random.Random(seed), 5), 0]
    leaves, structure = jax.tree.flatten(tree)

    def rebuilt(treedef):
        return tree_util.PyTreeDef.from_node_data_and_children(
            tree_util.default_registry, treedef.node_data(), map(rebuilt, treedef.children())
        )

    assert rebuilt(structure) == structure == jax.tree.flatten_with_path(tree)[1]
    nested = structure.walk(lambda children, _: children, None, leaves)
    assert structure.from_iterable_tree(nested) == tree
    for path, leaf in jax.tree.leaves_with_path(tree):
        node = tree
        for key in path:
            node = dict(tree_util.flatten_one_level_with_keys(node)[0])[key]
        assert node is leaf


def test_one_level_and_walking():
    assert tree_util.flatten_one_level({"b": 1, "a": [2]}) == (([2], 1), ("a", "b"))
    assert tree_util.flatten_one_level(Point(1, 2)) == ([1, 2], Point)
    assert tree_util.flatten_one_level(None) == ((), None)
    assert tree_util.default_registry.flatten_one_level(1) is None
    with pytest.raises(ValueError, match="got a leaf"):
        tree_util.flatten_one_level(1)
    assert list(map(tree_util.is_tree_node, [Point, Box, type(None), int])) == [1, 1, 1, 0]
    assert tree_util.all_leaves([1, [2]], lambda x: x == [2]) and not tree_util.all_leaves([None])
    structure = jax.tree.structure({"a": Point(0, None)})
    walked = structure.walk(lambda *pair: pair, str, [1])
    assert walked == (((("1", ((), None)), Point),), ["a"])
    with pytest.raises(ValueError, match="Arity"):
        structure.from_iterable_tree([[1]])


def test_serialized_structures_are_those_of_jax():
    stored = bytes.fromhex(
        "0a0210010a0210030a04080210040a0210010a04080110020a0a080210051a040a020001120161120162"
    )
    structure = jax.tree.structure({"a": (1, None), "b": [2]})
    load = functools.partial(tree_util.PyTreeDef.deserialize_using_proto, None)
    assert (structure.serialize_using_proto(), load(stored)) == (stored, structure)
    for tree in [{1: 1}, Point(1, 2)]:
        with pytest.raises(ValueError, match="pickle"):
            jax.tree.structure(tree).serialize_using_proto()
    rng = random.Random(0)
    for _ in range(500):
        damaged = bytearray(stored[: rng.randrange(30, 45)])
        damaged[rng.randrange(30)] = rng.randrange(256)
        try:
            loaded = load(bytes(damaged))
        except ValueError as error:
            assert "corrupt" in str(error)
        else:
            assert load(loaded.serialize_using_proto()) == loaded


def test_predicates_on_paths():
    def is_weights(path, _):
        return path[-1:] == (tree_util.DictKey("w"),)

    tree = {"w": [1, 2], "b": [3]}
    sizes = jax.tree.map_with_path(
        lambda path, _: len(path), tree, is_leaf=is_weights, is_leaf_takes_path=True
    )
    assert sizes == {"w": 1, "b": [2]}


def test_broadcasting_transposing_and_pairwise_reduction():
    assert jax.tree.broadcast([1, None], [(0, [0]), None]) == [(1, [1]), None]
    assert jax.tree.reduce_associative(lambda *pair: pair, list("abcde")) == (
        ("a", "b"),
        ("c", ("d", "e")),
    )
    assert jax.tree.reduce_associative(max, [], identity=7) == 7
    with pytest.raises(TypeError, match="identity"):
        jax.tree.reduce_associative(max, [])
    outer, rows = jax.tree.structure([0, 0]), [(1, 2), (3, 4)]
    assert jax.tree.transpose(outer, None, pytree_to_transpose=rows) == ([1, 3], [2, 4])
    assert jax.tree.transpose(outer, outer, pytree=rows) == [[1, 3], [2, 4]]
    with pytest.raises(TypeError, match="expected"):
        jax.tree.transpose(outer, outer, [(1, 2), (3,)])


def test_static_fields():
    @tree_util.register_dataclass
    @dataclasses.dataclass
    class Model:
        weight: float
        name: str = jax.tree.static(default="model", metadata={"unit": "m"})

    assert jax.tree.map(lambda x: 2 * x, Model(1.0)) == Model(2.0)
    assert dataclasses.fields(Model)[1].metadata["unit"] == "m"


def test_raveling():
    tree = {"a": jnp.ones((2, 1), "float16"), "b": [jnp.int32(3), jnp.array([1j])]}
    with jax.numpy_dtype_promotion("strict"):
        vector, unravel = ravel_pytree(tree)
    assert vector.tolist() == [1, 1, 3, 1j]
    assert_close(jax.jit(unravel)(vector), tree)
    assert unravel == ravel_pytree(tree)[1]
    with pytest.raises(TypeError, match="expected dtype complex64"):
        unravel(vector.real)
    with pytest.raises(ValueError, match="vector of 4 elements"):
        unravel(vector[1:])
    assert ravel_pytree([1.0, 2.0])[1](jnp.arange(2))[1].dtype == jnp.int32
    vector, unravel = ravel_pytree({"a": None})
    assert (vector.shape, unravel(vector)) == ((0,), {"a": None})
    gradient = jax.grad(lambda tree: ravel_pytree(tree)[0] @ jnp.arange(3.0))([1.0, jnp.ones(2)])
    assert ravel_pytree(gradient)[0].tolist() == [0, 1, 2]


def test_paths_and_printing():
    tree = {"b": [Point(1, None)], "a": Layer(Box(2))}
    assert jax.tree.leaves(
        jax.tree.map_with_path(lambda path, _: tree_util.keystr(path), tree)
    ) == [
        "['a'].weight[<flat index 0>]",
        "['b'][0].x",
    ]
    assert str(jax.tree.structure(tree)) == (
        "PyTreeDef({'a': CustomNode(Layer[('dense',)], [CustomNode(Box[None], [*])]), "
        "'b': [CustomNode(namedtuple[Point], [*, None])]})"
    )


def test_is_leaf_and_reductions():
    assert jax.tree.leaves([None, (1, 2)], lambda node: not isinstance(node, list)) == [
        None,
        (1, 2),
    ]
    assert jax.tree.reduce(max, {"a": 3, "b": [5]}) == 5
    assert jax.tree.all([1, {"a": True}]) and not jax.tree.all([0])


def test_static_data_and_partials_cross_jit():
    @tree_util.register_static
    class Mode(str):
        pass

    apply = jax.jit(lambda f, layer, mode: f(layer.weight) + len(layer.name) + len(mode))
    add = tree_util.Partial(functools.partial(lambda text, x, y: x + y, "fixed"), jnp.ones(()))
    assert [apply(add, Layer(1, name), Mode("m")) for name in ("a", "abc")] == [4, 6]


def test_mistakes():
    for other in ([1], (1, 2), {"a": 1}, None):
        with pytest.raises(ValueError, match="structures differ"):
            jax.tree.map(max, [1, 2], other)
    with pytest.raises(ValueError, match=r"key path \['a'\]\[1\]\."):
        jax.tree.map(max, {"a": [1, (2,)]}, {"a": [1, [2]]})
    with pytest.raises(ValueError, match="sortable"):
        jax.tree.leaves_with_path({1: 0, "a": 0})
    with pytest.raises(ValueError, match="Too few leaves"):
        jax.tree.structure([1, 2]).unflatten([1])
    with pytest.raises(ValueError, match="sortable"):
        jax.tree.leaves({1: 0, "a": 0})
    with pytest.raises(ValueError, match="Duplicate"):
        tree_util.register_pytree_node_class(Box)
    with pytest.raises(ValueError, match="corrupt"):
        jax.tree.structure(0).__reduce__()[0]([(2, 5, None, None)])
    with pytest.raises(TypeError):
        tree_util.PyTreeDef.__new__(tree_util.PyTreeDef)
    with pytest.raises(RecursionError, match="nests more than"):
        jax.tree.leaves(functools.reduce(lambda tree, _: [tree], range(100_000), 0))
    with pytest.raises(RecursionError, match="nests more than"):
        jax.tree.leaves_with_path(functools.reduce(lambda tree, _: [tree], range(3000), 0))
    keyless = type("Keyless", (), {})
    tree_util.register_pytree_with_keys(keyless, lambda _: ([], None), None, lambda _: ([1], None))
    with pytest.raises(ValueError, match="1 children, but 0 keys"):
        jax.tree.leaves_with_path(keyless())


def test_a_partial_shows_the_partial_that_it_wraps():
    inner = jax.tree_util.Partial(functools.partial(max, 1, key=abs), -2).func
    assert (inner.func, inner.args, inner.keywords) == (max, (1,), {"key": abs})
