import collections
import dataclasses
import functools
import pickle
import random

import pytest

import jax
import jax.numpy as jnp
from jax import tree_util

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
