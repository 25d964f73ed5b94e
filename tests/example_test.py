import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parent.parent / "examples" / "train_lm.py"


def train(*arguments, **environment):
    return subprocess.run(
        [sys.executable, SCRIPT, *arguments],
        capture_output=True,
        text=True,
        timeout=250,
        env=os.environ | environment,
    )


def test_learns_a_text(tmp_path):
    text = tmp_path / "a text.txt"
    text.write_text(
        "Größe is not a matter of size; the quick brown fox jumps over the lazy dog.\r\n" * 100
    )
    output = train(text, "--steps", "120").stdout
    entropy = float(re.search(r"entropy of ([\d.]+)", output)[1])
    first, *_, last = map(float, re.findall(r"held-out loss ([\d.]+)", output))
    assert first == pytest.approx(8.1299, abs=2e-4)  # As on JAX 0.12.1.
    assert last < entropy / 4
    assert "tokens/s" in output and output.count("quick brown fox") > 1


def test_trains_on_several_devices():
    output = train("--steps", "40", "--parallel", "sharded", JAX_NUM_CPU_DEVICES="4").stdout
    first, *_, last = map(float, re.findall(r"held-out loss ([\d.]+)", output))
    assert last < first - 1 and "A sample" in output


@pytest.mark.parametrize(
    ("contents", "message"),
    [(None, "Cannot read"), (b"", "needs at least"), (b"x" * 649, "needs at least")],
)
def test_a_file_that_will_not_do(tmp_path, contents, message):
    if contents is not None:
        (tmp_path / "text").write_bytes(contents)
    done = train(tmp_path / "text")
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr


def test_the_sample_is_printed_in_any_encoding(tmp_path):
    (tmp_path / "text").write_text("Größe " * 200, encoding="utf-8")
    done = train(tmp_path / "text", "--steps", "1", PYTHONIOENCODING="ascii")
    assert done.returncode == 0 and "Gr??e" in done.stdout
