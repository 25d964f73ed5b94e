"""The tutorials show what their code gives."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from docs.tools.tutorial import run_in_new_process

FOLDER = Path(__file__).parent / "tutorials"


def words(picture):
    """Titles, labels and ticks. The last digits of the curves may depend on the processor."""
    texts = ElementTree.parse(picture).iterfind(".//{*}text")
    return ["".join(text.itertext()).split() for text in texts]


@pytest.mark.parametrize("page", sorted(FOLDER.glob("*.md")), ids=lambda page: page.stem)
def test_tutorial(page, tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_ENABLE_COMPILATION_CACHE", "false")
    done = run_in_new_process(page, tmp_path)
    assert done.returncode == 0, done.stdout
    for picture in tmp_path.iterdir():
        assert words(picture) == words(FOLDER / picture.name), "Run ./bazelw run //docs:redraw"


def test_there_are_tutorials():
    assert list(FOLDER.glob("*.md"))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```pycon\n>>> 1 + 1\n3\n```\n", "does not show what its code gives"),
        ("```python\nprint(2)\n```\n", "prints what the page does not show"),
        ("```python\n1 / 0\n```\n", "ZeroDivisionError"),
        ("```\n2\n```\n", "nothing checks it"),
        ("```python\npass\n```\n\n![A curve](curve.svg)\n", "must draw one figure"),
    ],
)
def test_a_false_page_fails(text, complaint, tmp_path):
    (tmp_path / "page.md").write_text(text)
    done = run_in_new_process(tmp_path / "page.md", tmp_path)
    assert done.returncode != 0
    assert complaint in done.stdout
