"""Prints `N passed, N failed, N skipped` for a run of `bazel test --build_event_json_file=FILE`.

A test case counts as one. So does a whole target that was skipped, or that failed without a report.
"""

from __future__ import annotations

import collections
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def _outcomes(event: dict[str, Any]) -> Iterator[str]:
    if "aborted" in event and "targetCompleted" in event["id"]:
        yield "skipped" if event["aborted"].get("reason") == "SKIPPED" else "failed"
    if result := event.get("testResult"):
        outcomes = [
            _outcome(case)
            for output in result.get("testActionOutput", [])
            if output["name"] == "test.xml"
            for case in ElementTree.parse(unquote(urlparse(output["uri"]).path)).iter("testcase")
        ]
        yield from outcomes
        if result["status"] != "PASSED" and "failed" not in outcomes:
            yield "failed"


def _outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    return "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


def main() -> int:
    events = map(json.loads, Path(sys.argv[1]).read_text().splitlines())
    counts = collections.Counter(outcome for event in events for outcome in _outcomes(event))
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return int(counts["failed"] > 0 or counts["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main())
