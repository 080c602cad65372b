"""Measure run times, and write them with the versions that they depend on."""

import os
import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import cv2
import pandas as pd
import pillow_heif
from threadpoolctl import threadpool_limits

PROJECT_DIRECTORY = Path(__file__).parents[2]
TABLE_DIRECTORY = PROJECT_DIRECTORY / "figures" / "benchmarks"
KILOBYTES_PER_GIGABYTE = 1e6


class Timing(NamedTuple):
    """The run time of one job, optionally beside that of a reference implementation."""

    job: str
    seconds: float
    reference_name: str | None = None
    reference_seconds: float | None = None


def measure_seconds(function, repeat_count=3):
    """Return the shortest of several run times, which other processes have disturbed least."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def set_thread_count(thread_count):
    threadpool_limits(thread_count)
    cv2.setNumThreads(thread_count)
    pillow_heif.options.DECODE_THREADS = thread_count


def format_duration(seconds):
    """Format a duration to three significant figures, without an exponent."""
    value, unit = (1e3 * seconds, "ms") if seconds < 1 else (seconds, "s")
    rounded_value = float(f"{value:.3g}")
    return f"{rounded_value:g} {unit}"


def write_timings(table_name, timings):
    rows = []
    for timing in timings:
        reference_cells = ("", "", "")
        if timing.reference_name is not None:
            speed_up = f"{timing.reference_seconds / timing.seconds:.1f}×"
            reference_duration = format_duration(timing.reference_seconds)
            reference_cells = (timing.reference_name, reference_duration, speed_up)
        rows.append((timing.job, format_duration(timing.seconds), *reference_cells))
    table = pd.DataFrame(rows, columns=["job", "time", "reference", "its time", "speed-up"])
    table = table.loc[:, (table != "").any()]  # a table may have no reference implementation
    table.to_csv(TABLE_DIRECTORY / f"{table_name}.csv", index=False)
    print(table.to_string())


def write_versions():
    packages = ("numpy", "scipy", "scikit-learn", "opencv-contrib-python-headless", "dlib-bin")
    versions = {
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "Python": platform.python_version(),
        **{package: version(package) for package in packages},
    }
    table = pd.Series(versions, name="version").rename_axis("what")
    table.to_csv(TABLE_DIRECTORY / "versions.csv")
