"""Builds the site with Sphinx. This is the program behind `./bazelw build //docs:site`."""

from __future__ import annotations

import argparse
import shutil
import tempfile
import tomllib
from pathlib import Path

from sphinx.cmd.build import build_main  # type: ignore[import-not-found]

from docs.tools import reference

_TOOLS = Path(__file__).parent
_ROOT = _TOOLS.parent.parent


def _sidebar() -> str:
    groups = tomllib.loads((_TOOLS / "contents.toml").read_text())
    return "".join(
        "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```\n"])
        for caption, pages in groups.items()
    )


def _gather(folder: Path) -> None:
    """Copies the pages to the places that they have in a checkout, so that their links hold."""
    for name in ("docs", "examples"):
        shutil.copytree(_ROOT / name, folder / name, copy_function=shutil.copyfile)
    shutil.copyfile(_ROOT / "CHANGELOG.md", folder / "CHANGELOG.md")
    (folder / "index.md").write_text((_ROOT / "README.md").read_text() + _sidebar())
    for page in folder.rglob("*.md"):
        page.write_text(page.read_text().replace("../README.md", "../index.md"))
    reference.write(folder / "reference")


def render(pages: Path, site: Path) -> int:
    """Runs Sphinx, and returns its exit status. Any warning, such as of a broken link, fails."""
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--quiet", "--fail-on-warning", "--conf-dir", _TOOLS, "--doctree-dir", scratch]
        return build_main([*map(str, options), str(pages), str(site)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path, help="the folder to write")
    site = parser.parse_args().site
    with tempfile.TemporaryDirectory() as pages:
        _gather(Path(pages))
        raise SystemExit(render(Path(pages), site))


if __name__ == "__main__":
    main()
