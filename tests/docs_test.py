"""The examples in docstrings and in the manual are true."""

import doctest
import importlib
import pkgutil
import re
import sys
from pathlib import Path

import pytest

import jax
import jax.numpy as jnp
from tests.support import run_python

ROOT = Path(__file__).parent.parent
for _module in pkgutil.walk_packages(jax._src.__path__, "jax._src."):
    importlib.import_module(_module.name)
_IN_THEIR_OWN_PROCESS = ["docs/interruption.md", "docs/sharding.md"]
PAGES = [
    str(path.relative_to(ROOT))
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in path.read_text()
]
MODULES = [
    name
    for name, module in sys.modules.items()
    if name.startswith("jax._src.")
    and module.__file__
    and ">>>" in Path(module.__file__).read_text()
]


@pytest.mark.parametrize("name", sorted(MODULES))
def test_docstrings(name):
    failed, attempted = doctest.testmod(sys.modules[name], globs={"jax": jax, "jnp": jnp})
    assert (failed, attempted > 0) == (0, True)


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
