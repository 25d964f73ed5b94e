"""The shape of the package: who may import whom, and what `import jax` loads."""

import ast
import graphlib
import inspect
import re
from pathlib import Path

import pytest

import jax
from tests.support import run_python

LAYERS = [
    "options",
    "base",
    "pytrees",
    "host",
    "types",
    "graph",
    "core",
    "ops",
    "transforms",
    "devices",
    "arrays",
    "xla",
    "cpu",
    "compiled",
    "eager",
    "control",
    "callbacks",
    "custom_rules",
    "remat",
    "api",
    "parallel",
    "processes",
    "taylor",
    "numpy",
    "refs",
    "debugging",
    "pallas",
    "linalg",
    "fft",
    "random",
    "nn",
    "image",
    "example_libraries",
    "scipy",
    "sparse",
    "export",
    "compat",
    "aliases",
]
CYCLES = {
    "core": "A jaxpr prints itself, and a primitive binds in the current trace.",
    "ops": "Rules are written in terms of each other, so a file calls its siblings as `ops.add`.",
}
"""The folders whose files may import each other in a circle, and why."""
EXTENSIONS = {
    "arrays/methods.py": "ArrayImpl",
    "compat/primitives.py": "Primitive",
    "compat/traces.py": "Trace",
    "core/values.py": "Array",
    "numpy/methods.py": "Array",
    "refs/interface.py": "Ref",
    "sparse/methods.py": "the sparse formats",
    "ops/dimension_values.py": "SymbolicDim",
    "pytrees/tree_structure.py": "PyTreeDef",
}
"""The files that add methods to a class whose own file cannot import what they need."""
PACKAGE = Path(jax.__file__).parent


def imported_modules(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def upward_imports(layer, source):
    allowed = tuple(f"jax._src.{name}." for name in LAYERS[: LAYERS.index(layer) + 1])
    ours = [
        name for name in imported_modules(source) if name.split(".")[0] in ("", "jax", "jaxlib")
    ]
    return [name for name in ours if not f"{name}.".startswith(allowed)]


def test_every_folder_has_a_place():
    assert {path.parent.name for path in (PACKAGE / "_src").glob("*/*.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS[:-1])  # The aliases stand above the public modules too.
def test_a_folder_imports_only_from_those_before_it(layer):
    found = {
        path.name: upward_imports(layer, path.read_text())
        for path in (PACKAGE / "_src" / layer).rglob("*.py")
    }
    assert {name: imports for name, imports in found.items() if imports} == {}


@pytest.mark.parametrize(
    "line", ["from jax._src import ops", "def f():\n import jax.numpy", "from ..api import jit"]
)
def test_the_check_sees_an_upward_import(line):
    assert upward_imports("core", line)


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


def run_part(path):
    return re.sub(r"(?m)^if TYPE_CHECKING:\n(    .*\n)+", "", path.read_text())


@pytest.mark.parametrize("layer", [name for name in LAYERS if name not in CYCLES])
def test_a_folder_has_no_cycle(layer):
    paths = {module_name(path): path for path in (PACKAGE / "_src" / layer).rglob("*.py")}
    imports = {
        name: {x if x in paths else x.rpartition(".")[0] for x in imported_modules(run_part(path))}
        for name, path in paths.items()
    }
    graphlib.TopologicalSorter(imports).prepare()


def test_the_classes_that_later_folders_extend_are_listed():
    source = PACKAGE / "_src"
    extending = [path for path in source.rglob("*.py") if "\n@extends(" in path.read_text()]
    assert {str(path.relative_to(source)) for path in extending} == set(EXTENSIONS)


def test_only_the_folder_of_xla_knows_its_syntax():
    for path in (PACKAGE / "_src").rglob("*.py"):
        assert "xla" in path.parts[-3:] or '"stablehlo.' not in path.read_text(), path


def test_public_modules_and_aliases_only_export():
    for path in PACKAGE.rglob("*.py"):
        if "_src" not in (parts := path.relative_to(PACKAGE).parts) or "aliases" in parts:
            assert not [
                n
                for n in ast.walk(ast.parse(path.read_text()))
                if isinstance(n, ast.FunctionDef | ast.ClassDef)
            ]


def test_public_functions_have_docstrings():
    for module in (jax, jax.lax, jax.nn, jax.numpy, jax.random, jax.ref, jax.tree, jax.tree_util):
        public = [f for name, f in vars(module).items() if inspect.isfunction(f) and name[0] != "_"]
        assert [function.__name__ for function in public if not function.__doc__] == []


def test_importing_and_adding_loads_nothing_heavy():
    code = """
        import sys
        import jax.numpy as jnp
        assert (jnp.arange(3.0) + 1).tolist() == [1, 2, 3]
        heavy = {"scipy", "absl", "opt_einsum", "jaxlib"} & set(sys.modules)
        print(sorted(heavy), "xla_cpu" in open("/proc/self/maps").read())
    """
    assert run_python(code) == "[] False"


def test_identity():
    assert jax.__version__ == ".".join(map(str, jax.__version_info__)) == "0.12.1"


def test_passes_give_rules_only_the_parameters_that_rules_take():
    """`eqn.params` has the optional ones too. It is for users, as in a policy of `checkpoint`."""
    readers = [x for x in (PACKAGE / "_src").rglob("*.py") if "eqn.params" in x.read_text()]
    assert [path.name for path in readers] == ["residuals.py"], "Use eqn.rule_params."
