"""The examples in docstrings and in the manual are true."""

import doctest
import importlib
import inspect
import pkgutil
import pydoc
import re
import sys
from pathlib import Path

import pytest

import jax
import jax.numpy as jnp
from tests.support import run_python

ROOT = Path(__file__).parent.parent
for _module in pkgutil.walk_packages(jax.__path__, "jax."):
    importlib.import_module(_module.name)
_IN_THEIR_OWN_PROCESS = ["docs/interruption.md", "docs/sharding.md"]
PAGES = [
    str(path.relative_to(ROOT))
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in path.read_text()
]
MODULES = {name: module for name, module in sys.modules.items() if name.split(".")[0] == "jax"}


def is_ours(value):
    """Whether Javelin wrote it. Public modules also show things from NumPy and `typing`."""
    return (getattr(value, "__module__", None) or "").split(".")[0] in ("jax", "_javelin")


def public_callables():
    """Each function, class and callable object of the public modules, and each method, by name.

    `doctest` would not find them all: it skips an object that is not a plain function or class,
    and one whose `__module__` is not where it stands.
    """
    found = {}
    for module_name, module in sorted(MODULES.items()):
        if "._" in module_name:
            continue
        for name, value in vars(module).items():
            if name.startswith("_") or not (callable(value) and is_ours(value)):
                continue
            found.setdefault(id(value), (f"{module_name}.{name}", value))
            for member_name, member in (
                inspect.getmembers_static(value) if inspect.isclass(value) else ()
            ):
                member = getattr(member, "__func__", member)
                if not member_name.startswith("_") and callable(member) and is_ours(member):
                    found.setdefault(id(member), (f"{module_name}.{name}.{member_name}", member))
    return dict(found.values())


def docstrings_with_examples():
    """Those of the public callables, and those that `doctest` finds in any module, each once."""
    docstrings = [(name, value.__doc__ or "") for name, value in CALLABLES.items()]
    for module in MODULES.values():
        if ">>>" in SOURCES.get(module.__name__, ""):
            docstrings += [(x.name, x.docstring) for x in doctest.DocTestFinder().find(module)]
    names = {}
    for name, docstring in docstrings:
        if ">>>" in docstring:
            names.setdefault(inspect.cleandoc(docstring), name)
    return names


def documented_arguments(value):
    """The names under `Args:`, without their stars. Several may share a line, as in `x, y: ...`."""
    docstring = inspect.cleandoc(value.__doc__ or "")
    section = re.search(r"^Args:\n(( +).*(?:\n +.*|\n(?=\n ))*)", docstring, re.MULTILINE)
    if section is None:
        return None
    entries = re.findall(rf"^{section[2]}(\S[^:\n]*)", section[1], re.MULTILINE)
    return [name.strip(" *") for entry in entries for name in entry.split(",")]


SOURCES = {
    name: Path(module.__file__).read_text()
    for name, module in MODULES.items()
    if vars(module).get("__file__")
}
CALLABLES = public_callables()
EXAMPLES = docstrings_with_examples()


@pytest.mark.parametrize("docstring", EXAMPLES, ids=EXAMPLES.values())
def test_examples_give_what_they_show(docstring):
    namespace = {"jax": jax, "jnp": jnp, "__name__": "__main__"}
    test = doctest.DocTestParser().get_doctest(docstring, namespace, EXAMPLES[docstring], None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(test)
    assert (failed, attempted > 0) == (0, True)


def test_no_example_in_the_source_goes_unrun():
    def prompts(text):
        return set(re.findall(r"^ *>>> (.*)", text, re.MULTILINE))

    # The source of a line with an escape, or with a field to fill in, is not what is run.
    written = {line for line in prompts("\n".join(SOURCES.values())) if not set(line) & set("\\{")}
    assert written
    assert written - prompts("\n".join(EXAMPLES)) == set()


@pytest.mark.parametrize(
    "name", [n for n, value in CALLABLES.items() if documented_arguments(value)]
)
def test_documented_arguments_are_the_parameters(name):
    value = CALLABLES[name]
    if isinstance(value, jnp.ufunc):  # Its signature is `*args`.
        assert len(documented_arguments(value)) == value.nin
    else:
        parameters = set(inspect.signature(value).parameters) - {"self"}
        assert sorted(documented_arguments(value)) == sorted(parameters)


@pytest.mark.parametrize(
    "function",
    [jax.jit, jax.custom_vjp, jax.nn.relu, jax.nn.initializers.he_normal, jnp.linalg.solve],
)
def test_help_shows_the_docstring_through_wrappers(function):
    text = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert all(heading in text for heading in ("Args:", "Examples:"))


@pytest.mark.parametrize("page", PAGES)
def test_python_blocks_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert any("assert " in block for block in blocks)
    if page in _IN_THEIR_OWN_PROCESS:
        run_python("\n".join(blocks), JAX_NUM_CPU_DEVICES="")
        return
    namespace = {"__name__": page}
    for block in blocks:
        exec(block, namespace)


def test_every_option_is_documented():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    assert set(re.findall(r"^\| `(jax_\w+)`", manual, re.MULTILINE)) == set(jax.config.values)
