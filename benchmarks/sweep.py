"""Times single functions through each way of calling them, and lists the worst first.

    python sweep.py --reference OTHER_VENV/bin/python [--each N] [--seed S] [PATTERN]

Run it with a Python that has Javelin. For each function it draws N cases: a call from
sweep_calls.py, a way of calling, a size and a dtype. PATTERN is a regular expression that picks
among them. The reference's Python also times NumPy, SciPy and, if it has that, PyTorch.
"""

from __future__ import annotations

import argparse
import collections
import json
import math
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sweep_calls import JAX, PEERS, SIZES, Call, all_calls
from timing import time_calls, wait

import jax
import jax.numpy as jnp

WAYS = ["eager", "jit", "grad", "jit grad", "vmap", "jit vmap"]
_WARM_SECONDS, _BATCH_SECONDS = 0.025, 0.002
# Some results grow with the square of the operands.
_MOST_GROWTH, _MOST_SECONDS = 20, 3


class Case(NamedTuple):
    text: str
    way: str
    size: str
    dtype: str

    def __str__(self) -> str:
        return f"{self.way:8} {self.size:8} {self.dtype:9} {self.text}"


def draw(calls: list[Call], each: int, seed: int) -> list[Case]:
    by_function = collections.defaultdict(list)
    for call in calls:
        by_function[call.function].append(call)
    cases = []
    for function, group in by_function.items():
        rng = random.Random(f"{seed} {function}")
        for way in rng.sample(WAYS * each, each):
            call = rng.choice(group)
            dtype = (
                call.dtypes[0] if "grad" in way or rng.random() < 0.5 else rng.choice(call.dtypes)
            )
            cases.append(Case(call.text, way, rng.choice(list(SIZES)), dtype))
    return list(dict.fromkeys(cases))


def seconds_of(run: Callable[[], Any], finish: Callable[[Any], Any] = wait) -> float:
    """The best of three short batches, after a warm-up in which hot code is optimized."""
    finish(run())
    calls, start = 0, time.perf_counter()
    while (spent := time.perf_counter() - start) < _WARM_SECONDS or (calls < 6 and spent < 0.2):
        last, calls = time_calls(run, 1, finish)[0], calls + 1
    for thread in threading.enumerate():
        if thread.name == "javelin-optimizer":
            thread.join()
    count = max(1, int(_BATCH_SECONDS / last))
    return min(time_calls(run, count, finish)[0] for _ in range(3 if last < 0.05 else 1))


def transformed(function: Callable[..., Any], way: str, operands: list[Any]) -> Callable[[], Any]:
    def loss(*arrays: Any) -> Any:
        results = [x for x in jax.tree.leaves(function(*arrays)) if x.dtype.kind in "fc"]
        return sum([(x * x).real.sum() for x in results[1:]], (results[0] * results[0]).real.sum())

    call = function
    if "grad" in way:
        call = jax.grad(loss, [i for i, x in enumerate(operands) if x.dtype.kind in "fc"])
    if "vmap" in way:
        call, operands = jax.vmap(function), [jnp.stack([x, x]) for x in operands]
    call = jax.jit(call) if "jit" in way else call
    return lambda: call(*operands)


def measure(call: Call, case: Case, with_peers: bool) -> dict[str, float]:
    """It raises for a case that is no valid call, as when a static shape no longer fits."""
    modules, arrays = JAX.modules(), call.operands(SIZES[case.size], case.dtype)
    operands = list(map(JAX.convert, arrays))

    def function(*xs: Any) -> Any:
        return call.apply(modules, list(xs))

    shapes = [x.shape for x in jax.tree.leaves(jax.eval_shape(function, *operands))]
    if sum(map(math.prod, shapes)) > _MOST_GROWTH * math.prod(SIZES[case.size]):
        raise ValueError("The result is too large.")
    times = {"jax": seconds_of(transformed(function, case.way, operands))}
    for name, peer in PEERS.items() if with_peers and case.way == "eager" else ():
        try:
            own, given = peer.modules(), list(map(peer.convert, arrays))
            if [np.shape(x) for x in jax.tree.leaves(call.apply(own, given))] == shapes:
                times[name] = seconds_of(lambda own=own, given=given: call.apply(own, given), id)  # type: ignore[misc]
        except Exception:  # It has no such function.
            continue
    return times


def _give_up(*_: Any) -> None:
    raise TimeoutError


def measure_each(cases: list[Case], with_peers: bool) -> Iterator[tuple[str, dict[str, float]]]:
    """A case that is no valid call, or that takes too long, has no times."""
    calls = {call.text: call for call in all_calls()}
    signal.signal(signal.SIGALRM, _give_up)
    for case in cases:
        times = {}
        signal.alarm(_MOST_SECONDS)
        try:
            with warnings.catch_warnings(action="ignore"), jax.enable_x64(case.dtype == "float64"):
                times = measure(calls[case.text], case, with_peers)
        except TimeoutError:
            print(f"Gave up after {_MOST_SECONDS} s: {case}", file=sys.stderr)
        except Exception:
            pass
        signal.alarm(0)
        yield str(case), times


def report(cases: list[Case], ours: dict[str, Any], theirs: dict[str, Any], shown: int) -> None:
    timed = [case for case in cases if ours[str(case)] and theirs.get(str(case))]
    ratios = {case: theirs[str(case)]["jax"] / ours[str(case)]["jax"] for case in timed}
    print("speed-up   ours, µs  of NumPy  of PyTorch  case")
    for case in sorted(timed, key=ratios.__getitem__)[:shown]:
        seconds, others = ours[str(case)]["jax"], theirs[str(case)]
        peers = [f"{others[name] / seconds:.2f}" if name in others else "" for name in PEERS]
        print(f"{ratios[case]:8.2f} {seconds * 1e6:10.1f} {peers[0]:>9} {peers[1]:>11}  {case}")
    print("\nway        cases  geometric mean  under 0.9  under 0.5")
    for way in [*WAYS, "all"]:
        if own := [ratio for case, ratio in ratios.items() if way in (case.way, "all")]:
            slow = [sum(ratio < limit for ratio in own) for limit in (0.9, 0.5)]
            mean = statistics.geometric_mean(own)
            print(f"{way:9} {len(own):6} {mean:15.2f} {slow[0]:10} {slow[1]:10}")
    for name in PEERS:
        if own := [theirs[x][name] / ours[x]["jax"] for x in map(str, timed) if name in theirs[x]]:
            mean = statistics.geometric_mean(own)
            print(f"Eagerly, {len(own)} cases run at {mean:.2f} times the speed of {name}.")


def main() -> None:
    if sys.argv[1:] == ["--as-reference"]:
        for pair in measure_each([Case(*x) for x in json.load(sys.stdin)], with_peers=True):
            print(json.dumps(pair), flush=True)
        return
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--reference", required=True)
    parser.add_argument("--each", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shown", type=int, default=40, help="how many cases to list")
    parser.add_argument("--keep", type=Path, help="a file that keeps the reference's times")
    parser.add_argument("pattern", nargs="?", default="")
    args = parser.parse_args()

    cases = [x for x in draw(all_calls(), args.each, args.seed) if re.search(args.pattern, str(x))]
    ours = dict(measure_each(cases, with_peers=False))
    with open(args.keep, "a+") if args.keep else tempfile.TemporaryFile("a+") as file:

        def read() -> dict[str, Any]:
            file.seek(0)
            return dict(map(json.loads, file))

        known = read()
        missing = json.dumps([case for case in cases if ours[str(case)] and str(case) not in known])
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [args.reference, __file__, "--as-reference"]
        subprocess.run(command, input=missing.encode(), stdout=file, env=environment, check=True)
        theirs = read()
    report(cases, ours, theirs, args.shown)


if __name__ == "__main__":
    main()
