"""Tests of the lessons' exercises, and of the two commands in docs/teaching.md."""

import ast
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest

import dfe_lib as dfe
from dfe_lib.data.shipped import NOTEBOOK_PATHS
from dfe_lib.methods.baselines import tan_triggs

MISTAKES = tomllib.loads(Path(__file__).with_name("mistakes.toml").read_text("utf-8"))
CELLS_BY_LESSON = {path.name[:2]: nbformat.read(path, 4).cells for path in NOTEBOOK_PATHS}

# The cells after a lesson's title. DATA_INDEX applies to the lessons with an open exercise.
PARAMETERS_INDEX, IMPORTS_INDEX, DATA_INDEX = 1, 2, 3


def find_tagged_indices(cells, tag):
    return [index for index, cell in enumerate(cells) if tag in cell.metadata.get("tags", [])]


def extract_solution(cells, exercise_index):
    solution_index = exercise_index + 1
    assert solution_index in find_tagged_indices(cells, "solution")
    return re.search(r"```python\n(.*?)```", cells[solution_index].source, re.DOTALL)[1]


def split_statements(source):
    return [ast.unparse(statement) for statement in ast.parse(source).body]


# An exercise cell starts with the stub of the function that the student writes.
EXERCISES = {
    ast.parse(cells[index].source).body[0].name: (cells, index)
    for cells in CELLS_BY_LESSON.values()
    for index in find_tagged_indices(cells, "exercise")
}


def run_exercise_check(function_name, submission, capsys):
    """Return the message that the exercise's `check` call prints for the source `submission`."""
    cells, exercise_index = EXERCISES[function_name]
    # An exercise may use the input generator of an earlier one.
    exercise_indices = find_tagged_indices(cells[: exercise_index + 1], "exercise")
    namespace = {}
    for index in [PARAMETERS_INDEX, IMPORTS_INDEX, *exercise_indices]:
        exec(cells[index].source, namespace)
    capsys.readouterr()

    check_call = split_statements(cells[exercise_index].source)[-1]
    exec(submission, namespace)
    exec(check_call, namespace)
    return capsys.readouterr().out.removeprefix(f"Exercise {function_name}: ")


@pytest.mark.filterwarnings("ignore:invalid value encountered in sqrt")
@pytest.mark.parametrize("function_name", EXERCISES)
def test_check_accepts_only_solution(function_name, capsys):
    solution = extract_solution(*EXERCISES[function_name])
    assert run_exercise_check(function_name, solution, capsys) == "✓ Right.\n"

    for submission in ("", solution.replace("return ", "")):
        message = run_exercise_check(function_name, submission, capsys)
        assert "Does your function return its answer?" in message

    assert len(MISTAKES[function_name]) >= 3
    for substring, replacement in MISTAKES[function_name]:
        assert substring in solution
        submission = solution.replace(substring, replacement)
        message = run_exercise_check(function_name, submission, capsys)
        assert re.match("✗ Not yet: (it is off|its shape|it raises IndexError)", message), (
            submission
        )


@pytest.fixture
def load_open_exercise(tmp_path, monkeypatch):
    """Return a function that defines the solution of a lesson's open exercise.

    It runs the lesson's setup cells, the cells that start with one of `prefixes`, and the solution.
    It returns the namespace, and the statements that follow the function in the exercise cell.
    """
    monkeypatch.setenv("DFE_FIGURES", str(tmp_path))
    monkeypatch.setattr("dfe_lib.display.plot_faces", lambda *_, **__: None)

    def load_solution(lesson_number, *prefixes):
        cells = CELLS_BY_LESSON[lesson_number]
        (exercise_index,) = find_tagged_indices(cells, "open-exercise")
        setup_cells = cells[PARAMETERS_INDEX : DATA_INDEX + 1]
        required_cells = [cell for cell in cells if cell.source.startswith(prefixes)]
        namespace = {}
        for cell in [*setup_cells, *required_cells]:
            exec(cell.source, namespace)
            namespace["draws"] = 5
        exec(extract_solution(cells, exercise_index), namespace)
        _, *statements = split_statements(cells[exercise_index].source)
        return namespace, statements

    return load_solution


@pytest.mark.yale
def test_lesson_5_solution_is_worse_than_c3(load_open_exercise):
    namespace, statements = load_open_exercise("05", "x = eq.normalise(canonical", "def enrol")
    namespace["model"] = dfe.DecomposedEigenface(namespace["canonical"])
    exec("\n".join(statements[:-1]), namespace)
    difference = eval(statements[-1], namespace)
    assert difference.high < 0


@pytest.mark.yale
def test_lesson_8_solution_gains_from_decomposition_and_exceeds_c3(load_open_exercise):
    namespace, statements = load_open_exercise("08", "c3_model = ", "def evaluate_features")
    exec("\n".join(statements), namespace)
    results = namespace["exercise_results"]
    assert results["gain"].low > 0
    assert results["gain over C3"].low > 0


@pytest.mark.yale
def test_lesson_11_solution_matches_tan_triggs(load_open_exercise):
    namespace, _ = load_open_exercise("11", "protocols = ")
    evaluate_normalisation = namespace["evaluate_normalisation"]
    submission = evaluate_normalisation(namespace["apply_custom_filter"])["frontal"]
    reference = evaluate_normalisation(tan_triggs)["frontal"]
    is_extreme_angle = namespace["faces"].angles > 78
    difference = submission.where(is_extreme_angle) - reference.where(is_extreme_angle)
    assert difference.low < 0 < difference.high


@pytest.mark.yale
def test_lesson_12_solution_gains_on_subsets_4_and_5(load_open_exercise):
    prefixes = ("def get_lights", "cone_lights = ", "def evaluate_subspaces", "_, small_normals")
    namespace, statements = load_open_exercise("12", *prefixes)
    exec("\n".join(statements), namespace)
    gains = namespace["custom"] - namespace["plain"]
    assert gains[4].low > 0
    assert gains[5].low > gains[4].high


def test_teaching_commands_remove_solutions_and_grade_submission(clone):
    page = (clone.root / "docs" / "teaching.md").read_text("utf-8")
    export_command, grading_command = re.findall(r"```sh\njupyter (.*?)\n```", page, re.DOTALL)
    expected_lines = re.search(r"```text\n(.*?)```", page, re.DOTALL)[1].splitlines()

    def run_jupyter(command):
        command_line = f"{shlex.quote(sys.executable)} -m {command}"
        environment = os.environ | {"JUPYTER_PREFER_ENV_PATH": "1"}
        return subprocess.check_output(
            command_line, shell=True, cwd=clone.root, env=environment, text=True
        )

    run_jupyter(export_command)
    student_paths = {path.name[:2]: path for path in (clone.root / "students").iterdir()}
    assert len(student_paths) == len(NOTEBOOK_PATHS)
    for lesson_number, path in student_paths.items():
        original_sources = [cell.source for cell in CELLS_BY_LESSON[lesson_number]]
        expected_sources = [source for source in original_sources if "<details>" not in source]
        assert [cell.source for cell in nbformat.read(path, 4).cells] == expected_sources

    notebook = nbformat.read(student_paths["01"], 4)
    exercise_indices = find_tagged_indices(notebook.cells, "exercise")
    solved_cell, unsolved_cell = (notebook.cells[index] for index in exercise_indices)
    solution = extract_solution(*EXERCISES["variances"])
    solved_cell.source = solved_cell.source.replace("def variances(samples): ...", solution)
    failing_cell = nbformat.v4.new_code_cell("1 / 0")
    notebook.cells[IMPORTS_INDEX + 1 :] = [failing_cell, solved_cell, unsolved_cell]
    nbformat.write(notebook, clone.root / "handed_in.ipynb")

    output_lines = [line.strip() for line in run_jupyter(grading_command).splitlines()]
    assert output_lines == expected_lines
