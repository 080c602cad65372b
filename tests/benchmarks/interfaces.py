"""Time `make`, Run All, the first image and the sliders. Writes `speed_interfaces.csv`."""

import os
import resource
import subprocess
import sys
from datetime import datetime
from tempfile import TemporaryDirectory
from typing import NamedTuple

import nbformat
from nbclient import NotebookClient

from dfe_lib.data.shipped import NOTEBOOK_PATHS
from tests.benchmarks.timing import (
    KILOBYTES_PER_GIGABYTE,
    Timing,
    measure_seconds,
    write_timings,
)

# Moves each slider through up to 12 of its positions, with the others left at their last value.
# The better of two rounds counts, as the one less disturbed by other processes.
SLIDER_CELL_SOURCE = """
def measure_slowest_move():
    import gc, time
    durations = {}
    for sliders in [item for item in gc.get_objects() if type(item) is Sliders]:
        for control in [*sliders.controls.values()] * 2:
            for index in np.unique(np.linspace(0, len(control.options) - 1, 12).astype(int)):
                if index != control.index:
                    start = time.perf_counter()
                    control.index = int(index)
                    durations.setdefault((control, index), []).append(time.perf_counter() - start)
                    sliders.picture()  # an error stops the benchmark
    return max(map(min, durations.values()))


print(measure_slowest_move())
"""


class NotebookTimes(NamedTuple):
    run_all_seconds: float
    first_image_seconds: float
    slowest_slider_seconds: float


def has_image_output(cell):
    return any("image/png" in output.get("data", {}) for output in cell.outputs)


def measure_notebook(path, working_directory):
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(SLIDER_CELL_SOURCE))
    NotebookClient(notebook, timeout=600).execute(cwd=working_directory)
    *cells, slider_cell = [cell for cell in notebook.cells if cell.cell_type == "code"]
    start_time = datetime.fromisoformat(cells[0].metadata.execution["iopub.status.busy"])

    def get_elapsed_seconds(cell):
        end_time = datetime.fromisoformat(cell.metadata.execution["iopub.status.idle"])
        return (end_time - start_time).total_seconds()

    return NotebookTimes(
        run_all_seconds=get_elapsed_seconds(cells[-1]),
        first_image_seconds=get_elapsed_seconds(next(filter(has_image_output, cells))),
        slowest_slider_seconds=float(slider_cell.outputs[-1].text),
    )


def find_slowest(job, seconds_by_notebook):
    name = max(seconds_by_notebook, key=seconds_by_notebook.get)
    return Timing(f"{job}, at worst ({name})", seconds_by_notebook[name])


def main():
    with TemporaryDirectory() as output_directory:
        command = [sys.executable, "-m", "dfe_lib.reproduce", output_directory]
        make_seconds = measure_seconds(lambda: subprocess.run(command, check=True), repeat_count=1)
        peak_size = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / KILOBYTES_PER_GIGABYTE
        os.environ["TQDM_DISABLE"] = "1"
        paths = [path for path in sorted(NOTEBOOK_PATHS) if "Sliders(" in path.read_text("utf-8")]
        times = {path.stem: measure_notebook(path, output_directory) for path in paths}
    print(*times.items(), sep="\n")
    first_image_seconds = {name: times[name].first_image_seconds for name in times}
    slider_seconds = {name: times[name].slowest_slider_seconds for name in times}
    timings = [
        Timing(f"make, all notebooks ({peak_size:.1f} GB in the largest process)", make_seconds),
        *(Timing(f"Run All in {name}", times[name].run_all_seconds) for name in times),
        find_slowest("First picture", first_image_seconds),
        find_slowest("A slider move", slider_seconds),
    ]
    write_timings("speed_interfaces", timings)
