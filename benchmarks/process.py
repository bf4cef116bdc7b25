"""Run one contender in a process of its own, and record what it cost.

Nothing here imports torch: on Linux a child's peak memory starts from its parent's.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

CHECKOUT = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@dataclass
class Result:
    name: str
    recall: float
    ndcg: float
    epochs: list[float]
    """Seconds of each training epoch, without validation."""
    evaluations: list[float]
    """Seconds to encode the graph, rank and compute the metrics for one held-out part."""
    curve: list[tuple[float, float]]
    """Seconds since the process started, and validation NDCG@20."""
    seconds: float
    megabytes: float


@dataclass
class Transcript:
    started: float
    lines: list[tuple[float, str]]
    """Each line of output, with the seconds since the start."""
    seconds: float
    megabytes: float
    """The largest resident size of any one process. Data-loading workers are not added up."""

    @property
    def printed(self) -> dict[str, Any]:
        """The first line of JSON."""
        return next(json.loads(line) for _, line in self.lines if line.startswith("{"))


def run_python(*arguments: object, folder: Path | None = None) -> Transcript:
    command = [sys.executable, "-u", "-B", *map(str, arguments)]
    started = time.time()
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0
    )
    assert process.stdout is not None
    lines = []
    with process.stdout as output:
        # Not line by line: a progress bar ends a line only when it starts the next.
        while chunk := output.read(2**16):
            lines += [(time.time() - started, line) for line in chunk.decode(errors="replace").splitlines()]
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit("\n".join([f"{' '.join(command)} failed:", *(line for _, line in lines[-20:])]))
    unit = 1 if sys.platform == "darwin" else 1024
    return Transcript(started, lines, time.time() - started, usage.ru_maxrss * unit / 1e6)
