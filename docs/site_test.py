"""The site is whole, loads nothing from elsewhere, and cannot be built with a broken link."""

import functools
import os
import re
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

import jax
import jax.numpy as jnp
import jax.scipy.linalg
from docs.tools import build_site, reference

SITE = (Path(__file__).parent / "site").absolute()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.anchors, self.links, self.loaded = set(), set(), set()
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        for name, value in attributes:
            if name == "id":
                self.anchors.add(value)
            elif name in ("href", "src"):
                (self.links if tag == "a" else self.loaded).add(value)


@functools.cache
def pages():
    return {path: Page(path) for path in SITE.rglob("*.html")}


def test_every_link_leads_somewhere():
    assert SITE / "index.html" in pages()
    for path, page in pages().items():
        for address in map(urlsplit, page.links | page.loaded):
            if address.scheme:
                continue
            target = Path(os.path.normpath(path.parent / address.path)) if address.path else path
            if address.fragment:
                assert unquote(address.fragment) in pages()[target].anchors, (path, address)
            else:
                assert target in pages() or target.is_file(), (path, address)


def test_nothing_loads_from_another_host():
    for path, page in pages().items():
        assert not [address for address in page.loaded if urlsplit(address).netloc], path
    for sheet in SITE.rglob("*.css"):
        assert not re.search(r"""(url\(|@import)\s*["']?(https?:)?//""", sheet.read_text()), sheet


@pytest.mark.parametrize("module", [jax, jnp, jax.random, jax.nn, jax.scipy.linalg])
def test_the_reference_has_every_function(module):
    names = [name for name, value in vars(module).items() if callable(value) and name[0] != "_"]
    anchors = pages()[SITE / "reference" / f"{module.__name__}.html"].anchors
    assert {f"{module.__name__}.{name}" for name in names} - anchors == set()


def test_a_public_name_in_a_page_links_to_its_entry():
    page = pages()[SITE / "docs" / "tutorials" / "arrays-and-jit.html"]
    assert "../../reference/jax.numpy.html#jax.numpy.where" in page.links


@pytest.mark.parametrize(
    ("link", "is_broken"),
    [("other.md#a-part", False), ("other.md#no-part", True), ("absent.md", True), ("#no", True)],
)
@pytest.mark.filterwarnings("ignore:.myst_parser.* is deprecated")  # By Sphinx, in MyST's own code.
def test_a_broken_link_fails_the_build(link, is_broken, tmp_path, capsys):
    (tmp_path / "index.md").write_text(f"# Front\n[link]({link})\n```{{toctree}}\nother\n```\n")
    (tmp_path / "other.md").write_text("# Other\n## A part\n")
    assert bool(build_site.render(tmp_path, tmp_path / "site")) == is_broken
    assert ("myst.xref_missing" in capsys.readouterr().err) == is_broken


def test_a_docstring_becomes_markdown():
    docstring = (
        "Adds.\n\nArgs:\n  x, y: the terms, which\n    are: arrays.\n  *more: others.\n\n"
        "Returns:\n  One thing: the sum.\n\n"
        "Examples:\n  >>> add(1, 2)\n  3\n\n  And so:\n\n  >>> add(0, 0)\n  0"
    )
    assert re.sub(r"\n{3,}", "\n\n", reference.markdown(docstring)).strip() == (
        "Adds.\n\n**Arguments**\n\n- `x, y`: the terms, which\n    are: arrays.\n"
        "- `*more`: others.\n\n**Returns**\n\nOne thing: the sum.\n\n**Examples**\n\n"
        "```pycon\n>>> add(1, 2)\n3\n```\n\nAnd so:\n\n```pycon\n>>> add(0, 0)\n0\n```"
    )
