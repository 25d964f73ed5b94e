import runpy
import sys
from pathlib import Path

import pytest

import jax
from tests.support import assert_close, random_array

SCRIPT = str(Path(__file__).parents[2] / "examples" / "blocked_attention.py")
EXAMPLE = runpy.run_path(SCRIPT)


@pytest.mark.parametrize(("length", "size"), [(24, 8), (5, 5), (3, 1)])
def test_blocked_attention_and_its_gradients(length, size):
    widths = [4, 4, 6, 6]
    arrays = [random_array((2, 3, length, n), seed=i) for i, n in enumerate(widths)]
    blocked, plain = (
        jax.vmap(EXAMPLE["with_gradients"](attention))(*arrays)
        for attention in (
            lambda *xs: EXAMPLE["blocked_attention"](*xs, size),
            EXAMPLE["plain_attention"],
        )
    )
    assert_close(blocked, plain)


def test_the_program(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [SCRIPT, "--heads=2", "--length=32", "--block=16"])
    EXAMPLE["main"]()
    assert float(capsys.readouterr().out.split()[-1]) < 1e-5
