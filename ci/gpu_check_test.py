"""The runner of ci/gpu_check goes on past whatever a test does, and reports it."""

import os
import sys

from on_gpu import jobs, report

TESTS = """
import os, time, pytest

@pytest.mark.parametrize("size", [3, 40])
def test_wrong(size):
    raise ValueError(f"cannot take f32[{size}] of {size} bytes")

def test_crash():
    os.write(2, b"F0102 10:00:00.0 1 kernel.cc:5] Check failed: fits\\n")
    os.abort()

def test_device_fault():
    global IS_BROKEN
    IS_BROKEN = True
    raise RuntimeError("CUDA_ERROR_ILLEGAL_ADDRESS")

def test_right():
    assert "IS_BROKEN" not in globals()

def test_skipped():
    pytest.skip()
"""
SLOW = """
import os, time

def test_quick(): pass

def test_slow():
    time.sleep(1000 * ("SLEEP" in os.environ))

def test_last(): pass
"""


def pytest_job(folder, name, text, shard=(0, 1), patience=150, **variables):
    (folder / f"{name}.py").write_text(text)
    command = [sys.executable, "-m", "pytest", "--capture=sys", "-pon_gpu.journal", f"{name}.py"]
    return jobs.Job(name, command, os.environ | variables, folder, shard, patience=patience)


def test_failures_are_grouped_and_end_nothing(tmp_path):
    every = [
        pytest_job(tmp_path, "mixed", TESTS),
        pytest_job(tmp_path, "broken", "import absent_module"),
        jobs.Job("script", [sys.executable, "-c", "exit('No card.')"], os.environ, tmp_path),
        jobs.Job(
            "timed", [sys.executable, "-c", "print(7, 'ms')"], os.environ, tmp_path, None, True
        ),
        jobs.Job("mesh", ["absent"], {}, tmp_path, obstacle="they need 8 cards"),
    ]
    jobs.run_all(every, tmp_path, 2, 500)
    text, has_passed = report.summarize(every, tmp_path)
    assert not has_passed and text.startswith("2 passed, 6 failed, 1 skipped, 0 not reached.")
    assert "2 x ValueError: cannot take f32[3]" in text and "absent_module" in text
    assert "1 x Signal 6: F0102 10:00:00.0 1 kernel.cc:5] Check failed: fits\n    mixed" in text
    assert "Exit status 1: No card." in text and "need 8 cards: mesh" in text
    assert text.endswith("timed:\n7 ms")


def test_a_hang_fails_one_test(tmp_path):
    hangs = jobs.Job("hangs", ["sleep", "1000"], os.environ, tmp_path, patience=0.1)
    jobs.run_all([hangs], tmp_path, 1, 500)
    assert "1 x It hung" in report.summarize([hangs], tmp_path)[0]


def test_a_run_that_is_out_of_time_can_be_resumed(tmp_path):
    job = pytest_job(tmp_path, "slow", SLOW, SLEEP="1")
    jobs.run_all([job], tmp_path, 1, 3)
    text, has_passed = report.summarize([job], tmp_path)
    assert not has_passed and "0 failed" in text and "the time ran out" in text
    jobs.run_all([pytest_job(tmp_path, "slow", SLOW)], tmp_path, 1, 500)
    assert report.summarize([job], tmp_path) == (
        "3 passed, 0 failed, 0 skipped, 0 not reached.",
        True,
    )
