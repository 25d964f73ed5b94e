"""Equations have the parameters that JAX 0.12.1 shows, and `bind` takes those."""

import functools

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src import flattree
from jax.extend.core import Literal, new_jaxpr_eqn, primitives
from jax.interpreters import ad
from jax.lax import linalg
from tests.samples import SAMPLES, TRANSIENT
from tests.support import assert_close, random_array

_SCATTER = """dimension_numbers indices_are_sorted mode out_sharding unique_indices update_consts
    update_jaxpr"""
JAX_PARAMETERS = {
    "accuracy": "cbrt cos erfc exp exp2 expm1 log log1p log2 logistic rsqrt sin sqrt tan tanh",
    "": "abs acos add asinh atan2 atanh cholesky div erf lu pow sinh square sub",
    "algorithm compute_uv full_matrices subset_by_index": "svd",
    "algorithm dtype out_sharding shape": "rng_bit_generator",
    "attributes call_jaxpr name version": "composite",
    "axes": "reduce_and reduce_or reduce_prod reduce_xor",
    "axes out_sharding": "reduce_max reduce_min reduce_sum",
    "axis": "stack unstack",
    "axis is_stable k": "top_k",
    """batch_group_count dimension_numbers feature_group_count lhs_dilation out_sharding padding
        precision preferred_element_type rhs_dilation window_strides""": "conv_general_dilated",
    "body_jaxpr body_nconsts cond_jaxpr cond_nconsts": "while",
    "broadcast_dimensions shape sharding": "broadcast_in_dim",
    """compiler_options_kvs ctx_mesh donated_invars in_layouts in_shardings inline jaxpr keep_unused
        name out_layouts out_shardings""": "jit",
    "computation dimensions jaxpr": "reduce",
    """compute_left_eigenvectors compute_right_eigenvectors enable_eigvec_derivs
        implementation""": "eig",
    "compute_schur_vectors select_callable sort_eig_vals": "schur",
    "conjugate_a left_side lower transpose_a unit_diagonal": "triangular_solve",
    "differentiated jaxpr policy prevent_cse": "remat2",
    "dimension dtype shape sharding": "iota",
    "dimension is_stable num_keys": "sort",
    "dimension_numbers out_sharding precision preferred_element_type": "dot_general",
    """dimension_numbers fill_value indices_are_sorted mode out_sharding slice_sizes
        unique_indices""": "gather",
    "dimensions": "rev squeeze",
    "dimensions new_sizes sharding": "reshape",
    "full_matrices pivoting use_magma": "qr",
    "input_dtype": "conj",
    "limit_indices start_indices strides": "slice",
    "new_dtype sharding weak_type": "convert_element_type",
    "out_dtype": "mul",
    "reps": "tile",
    _SCATTER: "scatter scatter-add scatter-max scatter-min scatter-mul scatter-sub",
}
X = random_array((3, 3))


def interpret(jaxpr, *args):
    """What a library does: it binds each equation with the parameters that it reads."""
    values = dict(zip(jaxpr.constvars + jaxpr.invars, [*jaxpr.consts, *args], strict=True))

    def read(atoms):
        return [atom.array if isinstance(atom, Literal) else values[atom] for atom in atoms]

    for eqn in jaxpr.eqns:
        results = eqn.primitive.bind(*read(eqn.invars), **eqn.primitive.get_bind_params(eqn.params))
        values.update(zip(eqn.outvars, eqn.primitive.results(results), strict=True))
    return read(jaxpr.outvars)


def equation(name, function, *args, **options):
    eqns = jax.make_jaxpr(function, **options)(*args).eqns
    return next(eqn for eqn in eqns if eqn.primitive.name == name)


@pytest.mark.parametrize(
    ("name", "expected"),
    [(name, keys.split()) for keys, names in JAX_PARAMETERS.items() for name in names.split()],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_parameters_have_the_names_of_jax(name, expected):
    sample = next(sample for sample in SAMPLES if sample.primitive == name)
    eqn = equation(name, sample.function, *sample.arguments(sample.dtypes[0]))
    assert sorted(eqn.params) == sorted(expected)


@pytest.mark.parametrize(
    "sample",
    [x for x in SAMPLES if x.primitive not in TRANSIENT | {"rng_uniform"}],
    ids=lambda sample: sample.primitive,
)
def test_every_equation_can_be_bound_and_rebuilt_from_what_it_shows(sample):
    args = list(map(jnp.asarray, sample.arguments(sample.dtypes[0])))
    jaxpr = jax.make_jaxpr(sample.function)(*args)
    again = jax.make_jaxpr(functools.partial(interpret, jaxpr))(*args)
    assert again.out_avals == jaxpr.out_avals
    assert_close(interpret(jaxpr, *args), jax.tree.leaves(sample.function(*args)))
    for eqn in jaxpr.eqns:
        rebuilt = new_jaxpr_eqn(eqn.invars, eqn.outvars, eqn.primitive, eqn.params)
        assert rebuilt.rule_params.keys() == eqn.rule_params.keys()


def test_optional_parameters_take_effect():
    flat = lax.reshape_p.bind(X, new_sizes=(9,), dimensions=(1, 0), sharding=None)
    assert_close(flat, X.T.ravel())
    small = np.int8([100])
    assert lax.mul_p.bind(small, small, out_dtype=np.dtype("int32")).tolist() == [10000]
    assert lax.pad_p.bind(X[0], np.float32(0), padding_config=((-2, 1, 0),)).tolist() == [
        X[0, 2],
        0,
    ]

    beyond = np.int32([[7]])
    reading = equation("gather", lambda x, i: x[i], X[0], beyond[0]).params
    filled = reading | {"mode": lax.GatherScatterMode.FILL_OR_DROP, "fill_value": 5}
    assert lax.gather_p.bind(X[0], beyond, **reading).tolist() == [X[0, 2]]
    assert lax.gather_p.bind(X[0], beyond, **filled).tolist() == [5]
    adding = equation("scatter-add", lambda x, i: x.at[i].add(1), X[0], beyond[0]).params
    clipped = adding | {"mode": lax.GatherScatterMode.CLIP}
    assert lax.scatter_add_p.bind(jnp.zeros(3), beyond, jnp.ones(1), **clipped).tolist() == [
        0,
        0,
        1,
    ]
    assert adding["update_jaxpr"].eqns[0].primitive is lax.add_p


def test_eigh_gives_its_vectors_first():
    a = X + X.T
    params = equation("eigh", lambda a: linalg.eigh(a, symmetrize_input=False), a).params
    assert sorted(params) == ["algorithm", "lower", "sort_eigenvalues", "subset_by_index"]
    vectors, values = linalg.eigh_p.bind(a, **params | {"subset_by_index": (1, 3)})
    assert_close(values, np.linalg.eigvalsh(a)[1:])
    assert_close(a @ vectors, vectors * values)


def test_while_keeps_the_constants_of_its_parts_apart():
    def powers(limit, factor, shift):
        return lax.while_loop(lambda x: x + shift < limit, lambda x: x * factor + shift, 1.0)

    eqn = equation("while", powers, 50.0, 2.0, 1.0)
    assert (eqn.params["cond_nconsts"], eqn.params["body_nconsts"], len(eqn.invars)) == (2, 2, 5)

    def bound(limit, factor):
        cond = jax.make_jaxpr(lambda limit, x: x < limit)(limit, limit)
        body = jax.make_jaxpr(lambda factor, x: x * factor)(factor, factor)
        params = {"cond_jaxpr": cond, "cond_nconsts": 1, "body_jaxpr": body, "body_nconsts": 1}
        return lax.while_p.bind(limit, factor, jnp.float32(1), **params)[0]

    limits, factors = jnp.float32([5, 20]), jnp.float32([2, 3])
    values, (by_limit, by_factor) = jax.vmap(jax.value_and_grad(bound, (0, 1)))(limits, factors)
    assert (values.tolist(), by_limit.tolist(), by_factor.tolist()) == ([8, 27], [0, 0], [12, 27])


def test_scan_takes_its_groups_in_either_form():
    def f(scale, xs):
        return lax.scan(lambda c, x: (c + scale * x, c), scale, xs)

    args = jnp.float32(2), jnp.arange(3.0)
    params = equation("scan", f, *args).params
    groups = params["ft_in"].update("abc").unpack()
    assert [group.vals for group in groups] == [("a",), ("b",), ("c",)]
    assert list(map(len, params["ft_out"].elts)) == [1, 1]

    # The constant becomes a carry that is passed on.
    body = params["jaxpr"]
    params |= {"jaxpr": body.replace(outvars=body.invars[:1] + body.outvars)}
    by_groups = {"ft_in": flattree.pack(map(flattree.nones, (0, 2, 1)))}
    for change in (by_groups, {"num_consts": 0, "num_carry": 2}):
        assert_close(lax.scan_p.bind(args[0], *args, **params | change)[1:], list(f(*args)))


def test_platforms_are_those_of_each_branch():
    params = equation("cond", lambda x: lax.platform_dependent(x, cpu=abs, default=abs), X).params
    assert params["branches_platforms"] == (("cpu",), None)


@pytest.mark.parametrize(
    ("name", "expected", "function"),
    [
        ("psum", "axes axis_index_groups", lambda x: lax.psum(x, "n")),
        (
            "pmax",
            "axes axis_index_groups",
            lambda x: lax.pmax(x, "n", axis_index_groups=[[1], [0]]),
        ),
        ("axis_index", "axis_name", lambda x: lax.axis_index("n")),
        ("ppermute", "axis_name perm", lambda x: lax.ppermute(x, "n", [(0, 1), (1, 0)])),
        (
            "all_gather",
            "all_gather_dimension axis_index_groups axis_name axis_size tiled",
            lambda x: lax.all_gather(x, "n", axis=1),
        ),
        (
            "reduce_scatter",
            "axis_index_groups axis_name axis_size scatter_dimension tiled",
            lambda x: lax.psum_scatter(x, "n"),
        ),
        (
            "all_to_all",
            "axis_index_groups axis_name concat_axis split_axis tiled",
            lambda x: lax.all_to_all(x, "n", 0, 1),
        ),
    ],
)
def test_collectives_name_their_axes(name, expected, function):
    x = random_array((2, 2, 3))
    jaxpr = jax.make_jaxpr(function, axis_env=[("n", 2)])(x[0])
    eqn = equation(name, function, x[0], axis_env=[("n", 2)])
    assert sorted(eqn.params) == expected.split()
    assert eqn.replace(params=eqn.params).rule_params == eqn.rule_params
    (got,) = jax.vmap(functools.partial(interpret, jaxpr), axis_name="n")(x)
    assert_close(got, jax.vmap(function, axis_name="n")(x))


def test_shard_map_shows_its_mesh_and_specs():
    mesh = jax.sharding.Mesh(jax.devices()[:1], ("d",))
    f = jax.shard_map(lambda x: lax.psum(x, "d"), mesh=mesh, in_specs=jax.P("d"), out_specs=jax.P())
    params = equation("shard_map", f, X).params
    assert params.pop("jaxpr").eqns
    assert params == {
        "check_vma": True,
        "in_specs": (jax.P("d"),),
        "mesh": mesh,
        "newly_manual_axes": frozenset("d"),
        "out_specs": (jax.P(),),
    }


def test_rules_and_impl_of_built_in_primitives_take_the_shown_parameters():
    x = jnp.asarray(X)
    assert_close(lax.sin_p.impl(x, accuracy=None), np.sin(X))
    params = equation("reshape", jnp.ravel, x).params
    assert_close(ad.primitive_jvps[lax.reshape_p]((x,), (x,), **params), (X.ravel(), X.ravel()))
    assert lax.reshape_p.abstract_eval(x.aval, **params | {"dimensions": (1, 0)})[0].shape == (9,)


def test_every_listed_primitive_exists():
    names = [name for name in dir(lax) if name.endswith("_p")]
    assert "conj_p" in names
    assert primitives.random_gamma_p is jax.random.random_gamma_p
    assert all(getattr(lax, name) is getattr(primitives, name) for name in names)


_WINDOW = {"window_dimensions": (2, 2), "window_strides": (1, 1), "padding": ((0, 0), (0, 0))}
_KEYS = functools.partial(jax.random.split, jax.random.key(1), 2)
_ODD = np.float32([-np.nan, -np.inf, -1, -0.0, 0, 1, np.nan])


def _pooled(x):
    return lax.reduce_window(x, -np.inf, lax.max, **_WINDOW)


UNRECORDED = {
    "add_jaxvals": lambda bind: (bind(X, X), 2 * X),
    "after_all": lambda bind: (
        jax.typeof(bind(lax.create_token_p.bind())) == jax.typeof(lax.create_token()),
        True,
    ),
    "ragged_all_to_all": lambda bind: (
        jax.vmap(functools.partial(bind, axis_name=("n",)), axis_name="n")(
            X[:1], 0 * X[:1], *np.int32([1, 2, 0, 2]).reshape(4, 1, 1)
        ),
        np.float32([[X[0, 1], X[0, 2], 0]]),
    ),
    "approx_top_k": lambda bind: (bind(X[0], k=2, is_max_k=False)[0], np.sort(X[0])[:2]),
    "cholesky_update": lambda bind: (bind(np.eye(1) * 3, np.ones(1) * 4), np.float32([[5]])),
    "copy": lambda bind: (bind(X), X),
    "device_put": lambda bind: (bind(X, devices=(None,), srcs=(None,)), [X]),
    "empty2": lambda bind: (bind(shape=(0, 2), dtype="float32"), np.zeros((0, 2), "float32")),
    "eq_to": lambda bind: (bind(_ODD[:, None], _ODD[None]), np.eye(7, dtype=bool)),
    "le_to": lambda bind: (bind(_ODD[None], _ODD[:, None]), np.tri(7, dtype=bool)),
    "lt_to": lambda bind: (bind(_ODD[None], _ODD[:, None]), np.tri(7, k=-1, dtype=bool)),
    "polynomial": lambda bind: (bind(2.0, 1.0, 10.0, 100.0), np.float32(421)),
    "random_bits": lambda bind: (
        bind(_KEYS(), bit_width=32, shape=(3,))[0][1],
        jax.random.bits(_KEYS()[1], (3,)),
    ),
    "random_clone": lambda bind: (bind(_KEYS()), _KEYS()),
    "random_fold_in": lambda bind: (bind(_KEYS(), 3)[1], jax.random.fold_in(_KEYS()[1], 3)),
    "random_seed": lambda bind: (bind(np.int32([4, 5]), impl="threefry2x32")[1], jax.random.key(5)),
    "random_split": lambda bind: (bind(jax.random.key(1), shape=(2,)), _KEYS()),
    "random_unwrap": lambda bind: (bind(jax.random.key(7)), np.uint32([0, 7])),
    "random_wrap": lambda bind: (bind(np.uint32([0, 7]), impl="threefry2x32"), jax.random.key(7)),
    "reduce_window": lambda bind: (
        bind(X, -np.inf, jaxpr=jax.make_jaxpr(lax.max)(X[0, 0], X[0, 0]), **_WINDOW),
        [_pooled(X)],
    ),
    "select_and_gather_add": lambda bind: (
        bind(-X, X, select_prim=lax.ge_p, **_WINDOW),
        -_pooled(X),
    ),
    "select_and_scatter_add": lambda bind: (
        bind(np.ones((2, 2)), X, select_prim=lax.ge_p, **_WINDOW),
        jax.grad(lambda x: _pooled(x).sum())(X),
    ),
    "symmetric_product": lambda bind: (bind(X, X * 0, alpha=2.0, beta=0.0), 2 * X @ X.T),
    # The first test vector of Random123.
    "threefry2x32": lambda bind: (
        bind(*np.zeros(4, "uint32")),
        list(np.uint32([0x6B200159, 0x99BA4EFE])),
    ),
}


@pytest.mark.parametrize("name", UNRECORDED)
def test_primitives_that_we_never_record_can_be_bound(name):
    case = functools.partial(UNRECORDED[name], getattr(primitives, f"{name}_p").bind)
    assert_close(*case())
    assert_close(*jax.jit(case)())
