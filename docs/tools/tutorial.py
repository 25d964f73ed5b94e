"""Runs tutorials, and checks that they show what their code gives.

    ./bazelw run //docs:redraw    runs all of them, and rewrites their pictures

A `python` block runs as a script, and must print nothing. A `pycon` block is a doctest, in which
`...` stands for any text and a long line may be wrapped. The figure that a block shows with
`plt.show()` is the picture that follows the block.
"""

from __future__ import annotations

import argparse
import contextlib
import doctest
import io
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt  # type: ignore[import-not-found]

_BLOCK = re.compile(
    r"^```(?P<language>\w*)\n(?P<code>.*?)^```\n(?:\s*!\[[^\]]*\]\((?P<picture>[^)]+)\))?",
    re.DOTALL | re.MULTILINE,
)
_STYLE = {
    "figure.figsize": (7, 3.3),
    "figure.constrained_layout.use": True,
    "svg.fonttype": "none",  # Text stays text, which keeps the files small.
    "svg.hashsalt": "javelin",  # Otherwise each run names the elements differently.
}


def _run_script(code: str, place: str, namespace: dict[str, Any]) -> None:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(compile(code, place, "exec"), namespace)
    if output.getvalue():
        raise SystemExit(f"{place} prints what the page does not show:\n{output.getvalue()}")


def _run_doctest(code: str, place: str, namespace: dict[str, Any]) -> None:
    test = doctest.DocTestParser().get_doctest(code, {}, place, None, None)
    test.globs = namespace  # `get_doctest` would copy it.
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    runner = doctest.DocTestRunner(verbose=False, optionflags=flags)
    if not test.examples or runner.run(test, clear_globs=False).failed:
        raise SystemExit(f"{place} does not show what its code gives.")


def run_page(page: Path, pictures: Path) -> None:
    """Runs a page's blocks in order, and writes its pictures into the folder `pictures`."""
    plt.switch_backend("svg")
    plt.rcParams.update(_STYLE)
    plt.show = lambda: None
    text = page.read_text()
    namespace: dict[str, Any] = {"__name__": "__main__"}
    runners = {"python": _run_script, "pycon": _run_doctest}
    for block in _BLOCK.finditer(text):
        line = text.count("\n", 0, block.start()) + 1
        place = f"The block at {page.name}:{line}"
        if block["language"] not in runners:
            raise SystemExit(f"{place} is neither python nor pycon, so nothing checks it.")
        runners[block["language"]](block["code"], place, namespace)
        if len(plt.get_fignums()) != bool(block["picture"]):
            raise SystemExit(f"{place} must draw one figure if a picture follows, or else none.")
        if block["picture"]:
            plt.savefig(pictures / block["picture"], metadata={"Date": None})
            plt.close()


def run_in_new_process(page: Path, pictures: Path) -> subprocess.CompletedProcess[str]:
    """A page may set options and devices, and so it needs a process of its own."""
    command = [sys.executable, "-P", "-W", "error", __file__, str(page), str(pictures)]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("page", nargs="?", type=Path, help="runs only this one")
    parser.add_argument("pictures", nargs="?", type=Path, help="by default, the page's folder")
    args = parser.parse_args()
    if args.page:
        run_page(args.page, args.pictures or args.page.parent)
        return
    folder = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "docs", "tutorials")
    for page in sorted(folder.glob("*.md")):
        done = run_in_new_process(page, folder)
        if done.returncode:
            raise SystemExit(done.stdout)
        print(f"Ran {page}")


if __name__ == "__main__":
    main()
