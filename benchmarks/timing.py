"""Timing a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

PV_TF = (sys.executable, "-m", "pv_tf")
# Linux counts the memory that a process had before exec, so a small process starts the one that is measured.
LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
open(sys.argv[1], "w").write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(status)
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_megabytes: float
    output: str


def timed(*command: object) -> Timing:
    with tempfile.NamedTemporaryFile("r") as peak:
        started = time.perf_counter()
        launcher = [sys.executable, "-S", "-c", LAUNCHER, peak.name, *map(str, command)]
        result = subprocess.run(launcher, capture_output=True, text=True, env=os.environ | {"MPLBACKEND": "agg"})
        seconds = time.perf_counter() - started
        if result.returncode:
            sys.exit(result.stderr[-2000:])
        return Timing(seconds, int(peak.read()) / 1024, result.stdout)


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
