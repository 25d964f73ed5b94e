"""Everything that needs a GPU, for a machine without Bazel or a network.

    ci/gpu_check pack FOLDER       here: puts the wheels, the tests and this program into FOLDER
    FOLDER/ci/gpu_check run STAGE  there: runs a stage, and writes its report

Stage 1 has smoke tests, the example, and every primitive against the CPU. Stage 2 has the other
suites, and compute-sanitizer on our kernels. Stage 3 times us beside the JAX that $PYTHON has, and
then our CPU compiler. $PYTHON (python3) also supplies NumPy, SciPy, llvmlite and XLA's plugin.
"""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import time
from pathlib import Path

from on_gpu import jobs, packing, report, stages


def _run(args: argparse.Namespace) -> int:
    start, folder = time.monotonic(), args.out.resolve() / f"stage{args.stage}"
    if not args.resume:
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    machine = stages.prepare(args.platform)
    groups = [
        [job for job in group if not args.only or any(word in job.name for word in args.only)]
        for group in stages.STAGES[args.stage](machine)
    ]
    if not any(groups):
        raise SystemExit(f"No job of stage {args.stage} has {' or '.join(args.only)} in its name.")
    groups = [group for group in groups if group]
    for position, group in enumerate(groups):
        # What one group leaves of its share of the time goes to the later ones.
        share = group[0].weight / sum(later[0].weight for later in groups[position:])
        seconds = share * (start + 60 * args.minutes - time.monotonic())
        jobs.run_all(group, folder, 1 if group[0].is_timed else args.workers, seconds)
    every_job = [job for group in groups for job in group]
    text, has_passed = report.summarize(every_job, folder)
    took = f"Stage {args.stage} took {time.monotonic() - start:.0f} s. Its logs are in {folder}."
    text = "\n".join([machine.description, took, "", text])
    folder.with_suffix(".txt").write_text(text + "\n")
    print(text)
    return int(not has_passed)


def main() -> int:
    parser = argparse.ArgumentParser(
        "ci/gpu_check", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    pack, run = commands.add_parser("pack"), commands.add_parser("run")
    pack.add_argument("folder", type=Path)
    pack.add_argument("--python-version", default="3.12", help="that of the other machine")
    run.add_argument("stage", type=int, choices=stages.STAGES)
    run.add_argument("only", nargs="*", help="parts of the names of the jobs to run")
    run.add_argument("--platform", choices=["cuda", "rocm", "cpu"], default="cuda")
    run.add_argument("--out", type=Path, default=Path("gpu_check_results"))
    run.add_argument("--minutes", type=float, default=7.5, help="after which all jobs are ended")
    run.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    run.add_argument("--resume", action="store_true", help="runs what the last run did not reach")
    args = parser.parse_args()
    if args.command == "run":
        if args.workers < 1 or not args.minutes > 0:
            parser.error("--workers and --minutes must be positive")
        return _run(args)
    packing.pack(args.folder, args.python_version)
    return 0


if __name__ == "__main__":
    sys.exit(main())
