"""Each function is as accurate as the manual says, on other points than those measured for it."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import jax
from tests.special.accuracy import BATCH, draw_points, measure
from tests.special.rows import ROWS

EDGES = [0, 1, -1, 0.5, -2.5, 3, np.inf, -np.inf, np.nan]
PAGE = (
    (Path(__file__).parents[2] / "docs/special-functions.md")
    .read_text()
    .split("## Measured errors")[1]
)
PUBLISHED = {
    name: [float(cell.split()[0].replace(",", "")) for cell in cells.split("|")]
    for name, cells in re.findall(r"^\| `(.+?)`.*?\|.*?\|(.*)\|$", PAGE, re.MULTILINE)
}


def test_the_manual_lists_every_function_with_a_small_error():
    assert list(PUBLISHED) == [row.name for row in ROWS]
    for errors in PUBLISHED.values():
        assert max(errors[:2]) * np.finfo("float32").eps < 1e-4
        assert max(errors[2:]) * np.finfo("float64").eps < 1e-9


def edge_points(like):
    """Poles, ends of domains and, for a function of one operand, what is not finite."""
    if len(like) == 1:
        return np.resize(EDGES, (BATCH, 1)).T
    grid = list(itertools.product(EDGES[:6], repeat=len(like)))
    return np.array(grid)[np.random.default_rng(0).integers(len(grid), size=BATCH)].T


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_accuracy_and_agreement_on_special_values(row):
    errors = measure(row, "float32", 1) + measure(row, "float64", 1)
    for error, published in zip(errors, PUBLISHED[row.name], strict=True):
        assert error.largest <= 4 * published + 2, error
        assert error.declined <= 0.1 * row.may_give_up
    like = draw_points(row, "float64", BATCH)
    # The same types as above, so nothing is compiled again.
    points = [edge.astype(x.dtype) for edge, x in zip(edge_points(like), like, strict=True)]
    with jax.enable_x64(True):
        eager, compiled = np.asarray(row.function(*points)), jax.jit(row.function)(*points)
    kept = np.isfinite(points[0]) & np.isfinite(eager) if np.iscomplexobj(eager) else ...
    np.testing.assert_allclose(np.asarray(compiled)[kept], eager[kept], 1e-11, 1e-14)
