"""Sphinx's configuration."""

from __future__ import annotations

from typing import Any

from docutils import nodes  # type: ignore[import-untyped]

project = html_title = "Javelin"
extensions = ["myst_parser"]
highlight_language = "none"
toc_object_entries_show_parents = "hide"

myst_enable_extensions = ["colon_fence"]
myst_heading_anchors = 4  # The same anchors as on a code host.

html_theme = "furo"
html_static_path = ["style.css"]
html_css_files = ["style.css"]
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False

_USUAL_IMPORTS = {"jnp": "jax.numpy", "lax": "jax.lax"}


def _link_public_names(app: Any, page: Any, page_name: str) -> None:
    """Makes a code span that names a public object, such as `jnp.sum`, a link to its entry."""
    objects = app.env.get_domain("py").objects
    for span in list(page.findall(nodes.literal)):
        first, dot, rest = span.astext().removesuffix("()").partition(".")
        entry = objects.get(f"{_USUAL_IMPORTS.get(first, first)}.{rest}") if dot else None
        if entry and not isinstance(span.parent, nodes.reference | nodes.title):
            address = app.builder.get_relative_uri(page_name, entry.docname)
            link = nodes.reference(refuri=f"{address}#{entry.node_id}", internal=True)
            span.parent.replace(span, link)
            link += span


def setup(app: Any) -> None:
    app.connect("doctree-resolved", _link_public_names)
