"""`make`: which differences it detects, where it writes, and what it publishes."""

import json
import re
import shutil
import time

import filelock
import pytest

TABLE_CELL = """
import pandas as pd
from dfe_lib.display import Report, Sliders, plot_bars
print(layout, degrees, draws)
Report("ours", database).table("small", "Rates.", pd.DataFrame({"κ": [93.0]}, ["C3"]), latex=True)
"""
BLOCKING_CELL = """
import filelock, pathlib, time
with filelock.FileLock("kernel.lock"):
    pathlib.Path("started").touch()
    time.sleep(120)
"""
NOTEBOOK_PATH = "notebooks/01_NIS_and_CS.ipynb"


@pytest.fixture
def data_variables(tmp_path):
    """Empty directories as the Yale sets, for notebooks that do not read them."""
    for name in ("CroppedYale", "yalefaces"):
        (tmp_path / "data" / name).mkdir(parents=True)
    return {"DFE_DATA": str(tmp_path / "data")}


@pytest.fixture
def active_run(clone):
    """A run whose kernel is blocked in a cell, and holds `kernel.lock`."""
    clone.write_notebook(BLOCKING_CELL)
    marker_path = clone.root / "build/rendered/notebooks/started"
    with clone.start_module("dfe_lib.reproduce", ".", "database=rendered", "--only", "01") as run:
        try:
            while not marker_path.exists():
                assert run.poll() is None, run.communicate()
                time.sleep(0.05)
            yield run
        finally:
            run.terminate()


@pytest.mark.yale
@pytest.mark.parametrize(
    ("only", "name", "old", "new", "expected_message"),
    [
        ("01", "dfe_lib/methods/equations.py", "x - reconstruct(", "x + reconstruct(", "image dif"),
        ("04", "dfe_lib/methods/equations.py", "deviations / w", "deviations / w / 1.05", "suppr"),
        ("10", "figures/claims.csv", ",weaker,", ",holds,", "claims.csv"),
    ],
    ids=["a sign", "w by 5%", "a verdict"],
)
def test_reproduce_detects_mutation_in_every_run(clone, only, name, old, new, expected_message):
    clone.replace_text(name, old, new)
    tracked_files = clone.read_tracked_files()
    for _ in range(2):
        result = clone.run_reproduce(only=only)
        assert (result.returncode, result.stderr) == (1, "")
        assert expected_message in result.stdout
    assert clone.read_tracked_files() == tracked_files
    assert {path.name for path in clone.root.glob("build/*/")} == {"yale-b", "yale-b.earlier1"}


@pytest.mark.yale
def test_reproduce_detects_swapped_figure(clone):
    assert clone.run_reproduce().returncode == 0
    figures = clone.root / "figures" / "decomposed_eigenface"
    shutil.copy(figures / "fig2.png", figures / "decomposition.png")
    assert "decomposition.png: the image differs" in clone.run_reproduce().stdout


def test_publish_copies_only_outputs(clone, data_variables):
    clone.write_notebook(TABLE_CELL, "Sliders(lambda n=1: plot_bars({'n': n}, 'x'), n=[1, 2])")
    (clone.root / "README.md").write_text("<!-- generated: ours/small.csv -->\n<!-- end -->")
    result = clone.run_reproduce(**data_variables, PYTHONIOENCODING="cp1252")
    assert (result.returncode, result.stderr) == (1, "")
    assert "small.csv: it is not among the committed results" in result.stdout
    assert "\\u03ba" in result.stdout

    assert clone.run_reproduce("--publish", **data_variables).returncode == 0
    notebook = (clone.root / NOTEBOOK_PATH).read_text("utf-8")
    assert len(json.loads(notebook)["cells"][2]["outputs"]) == 1  # the image, and no widget
    assert "papermill" not in notebook and "draft" not in notebook
    assert "| C3 | 93.0 |" in (clone.root / "README.md").read_text("utf-8")
    assert "[small.tex](ours/small.tex)" in (clone.root / "figures/README.md").read_text("utf-8")
    assert clone.run_reproduce(**data_variables).stdout.endswith("compared: 0 differences.\n")


@pytest.mark.parametrize(
    ("arguments", "directory_name", "expected_output"),
    [
        (["draws=3"], "changed", "{} 45 3"),
        (["database=docs", "pattern={person}", "shape=5,4"], "folder_docs", "[5, 4]} None 100"),
    ],
)
def test_reproduce_separates_and_does_not_publish_changed_parameters(
    clone, data_variables, arguments, directory_name, expected_output
):
    clone.write_notebook(TABLE_CELL)
    tracked_files = clone.read_tracked_files()
    result = clone.run_reproduce(*arguments, "--publish", **data_variables)
    assert "--publish requires the parameters" in result.stderr
    assert clone.run_reproduce(*arguments, **data_variables).returncode == 0
    executed_notebook = clone.root / "build" / directory_name / NOTEBOOK_PATH
    assert expected_output in executed_notebook.read_text("utf-8")
    assert clone.read_tracked_files() == tracked_files


def test_reproduce_passes_and_saves_emoji_and_small_floats(clone):
    probes = clone.root / "Party 🎉"
    probes.mkdir()
    clone.write_notebook(
        f"assert (probes, false_accept) == ({str(probes)!r}, 1e-5)",
        parameters_cell='database = "yale-b"\nprobes = ""\nfalse_accept = 0.05',
    )
    result = clone.run_reproduce("database=rendered", "probes=Party 🎉", "false_accept=0.00001")
    assert result.returncode == 0, result.stdout
    saved_parameters = json.loads((clone.root / "build/rendered/parameters.json").read_text())
    assert saved_parameters == {"database": "rendered", "probes": str(probes), "false_accept": 1e-5}


def test_reproduce_fails_for_missing_data_directory(clone, tmp_path):
    result = clone.run_reproduce(DFE_DATA=str(tmp_path / "typo"))
    assert result.returncode == 1
    assert "DFE_DATA" in result.stderr and str(tmp_path / "typo") in result.stderr
    assert not (clone.root / "build").exists()


def test_reproduce_reports_failed_notebook(clone, data_variables):
    clone.write_notebook("raise ValueError('n = 0 is too small')")
    result = clone.run_reproduce(**data_variables)
    assert result.returncode == 1
    assert "01_NIS_and_CS: failed. ValueError: n = 0 is too small" in result.stdout
    assert result.stderr.startswith("1 of 1 notebooks failed: 01_NIS_and_CS.")


def test_reproduce_rejects_concurrent_run(clone, active_run):
    result = clone.run_reproduce("database=rendered")
    assert result.returncode == 1
    assert f"another run is writing to {clone.root / 'build/rendered'}" in result.stderr
    assert [path.name for path in clone.root.glob("build/*/")] == ["rendered"]


def test_sigterm_terminates_kernel(clone, active_run):
    kernel_lock = filelock.FileLock(clone.root / "build/rendered/notebooks/kernel.lock")
    with pytest.raises(filelock.Timeout):
        kernel_lock.acquire(blocking=False)
    active_run.terminate()
    _, stderr = active_run.communicate(timeout=60)
    assert active_run.returncode == 1
    assert stderr == "interrupted: the results of this run are incomplete\n"
    with kernel_lock.acquire(timeout=10):
        assert kernel_lock.is_locked


def test_reproduce_copies_linked_docs(clone, data_variables):
    clone.write_notebook("# [data](../docs/data.md#directories)")
    clone.run_reproduce(**data_variables)
    notebook = clone.root / "build/yale-b" / NOTEBOOK_PATH
    (link,) = re.findall(r"\]\((.+?)#", notebook.read_text("utf-8"))
    assert (notebook.parent / link).exists()
