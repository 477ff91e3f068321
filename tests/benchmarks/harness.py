"""Timing whole processes, and the inputs that benchmarks share."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

BAYESMCLR = [sys.executable, "-m", "bayesmclr"]


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Row:
    """One line of the benchmark table."""

    task: str
    ours: Timing
    peer: str = ""
    theirs: Timing | None = None
    remark: str = ""

    def cells(self):
        theirs = self.theirs and self.theirs.seconds
        return {
            "Task": self.task,
            "Time": in_seconds(self.ours.seconds),
            "Memory": f"{self.ours.megabytes:,.0f} MB" if self.ours.megabytes > 0 else "",
            "Peer": self.peer,
            "Peer's time": in_seconds(theirs) if theirs else "",
            "Speed-up": f"{theirs / self.ours.seconds:,.{1 + (theirs < self.ours.seconds)}f}"
            if theirs
            else "",
            "Remark": self.remark,
        }


def in_seconds(seconds):
    return f"{seconds:,.{2 if seconds < 1 else 1 if seconds < 100 else 0}f} s"


def timed(command, *, repeats=1, env=None, before=None):
    """The fastest of `repeats` runs of a whole process, with its peak memory. `before` runs untimed."""
    timings = []
    for _ in range(repeats):
        if before:
            before()
        # A child's peak memory starts from its parent's, so a small process starts it and reports.
        with tempfile.NamedTemporaryFile("r") as usage:
            start = time.perf_counter()
            done = subprocess.run(
                ["/usr/bin/time", "-f", "%M", "-o", usage.name, *map(str, command)],
                env=os.environ | (env or {}),
                capture_output=True,
                text=True,
            )
            seconds = time.perf_counter() - start
            if done.returncode:
                raise RuntimeError(f"{command} failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
            timings.append(Timing(seconds, int(usage.read()) / 1024))
    return min(timings, key=lambda timing: timing.seconds)


def timed_python(code, **options):
    """Time a new interpreter that runs `code`, with the package imported as `bm`."""
    return timed([sys.executable, "-c", f"import bayesmclr as bm\n{code}"], **options)


def timed_plink2(*arguments, **options):
    """Time PLINK 2 with BLAS on one thread: Debian's build is several times slower otherwise."""
    return timed(["plink2", *arguments], env={"OPENBLAS_NUM_THREADS": "1"}, **options)


def simulated_bed(prefix, **design):
    """Write a simulated study as PLINK files at `prefix`, and return the simulation."""
    from bayesmclr.io import write_bed
    from bayesmclr.simulation import simulate

    simulation = simulate(**design)
    write_bed(simulation.cohort, prefix)
    return simulation
