"""The manual's code runs, and so do the programs that release 0.1.0 documented."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import dfe_lib as dfe
from dfe_lib.data.render import DEFAULT_LIGHT_DIRECTIONS, render
from dfe_lib.experiments.protocols import fixed_draw, random_draws
from dfe_lib.experiments.table2 import outcomes

ROOT = Path(__file__).parents[1]
BOLD_PATTERN = re.compile(r"\\textbf\{\\boldmath (.*?)\}")


def run_code_blocks(page):
    """Execute the Python blocks of a Markdown page in order, and return their variables."""
    text = (ROOT / page).read_text("utf-8")
    variables = {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, variables)
    return variables


def test_library_page_runs():
    variables = run_code_blocks("docs/library.md")
    assert (variables["c3_outcome"] - variables["knn_outcome"]).low > 0
    np.testing.assert_allclose(
        variables["projection"] + variables["residual"], variables["image"], atol=1e-6
    )


def test_baselines_page_runs():
    variables = run_code_blocks("docs/baselines.md")
    assert variables["normalised_image"].shape == (96, 84)
    assert (
        min(
            variables[name].rate.low
            for name in ("plain_outcome", "decomposed_outcome", "fisherface_outcome")
        )
        > 20
    )


@pytest.mark.yale
def test_readme_identifies_enrolled_person(yale_b, tmp_path, monkeypatch, write_image, capsys):
    uncropped_faces = dfe.databases.yale_whole()
    write_image(uncropped_faces.image_of("subject01", "normal"), tmp_path / "ada.jpg")
    write_image(uncropped_faces.image_of("subject01", "happy"), tmp_path / "new.jpg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(dfe, "load", {"yale-b": yale_b}.get)
    run_code_blocks("README.md")
    assert capsys.readouterr().out.endswith("Ada\n")


def test_first_release_calls_still_work(canonical, test_faces):
    small_faces = test_faces.resized((32, 32))
    protocol = random_draws(small_faces, k=1, draws=10)
    baseline_outcome = protocol.run_classifier(KNeighborsClassifier(1, metric="cosine"))
    dfe_outcome = protocol.run_classifier(dfe.DecomposedEigenface(canonical))
    value, low, high = dfe_outcome - baseline_outcome
    assert 0 < low < value < high
    table = outcomes(canonical, small_faces, 10, 0, ks=[1], methods=["C3"], n_prime=8)
    assert table[1]["C3"].rate == dfe_outcome.rate

    fixed_protocol = fixed_draw(small_faces, test_faces.conditions[0], test_faces.conditions[1:3])
    ranks = fixed_protocol.run_classifier(dfe.Eigenhill()).ranks
    assert np.count_nonzero(ranks) == 2 * len(test_faces.names)

    model = dfe.DecomposedTexture(canonical).fit(images=test_faces.images, names=test_faces.people)
    scores = model.decision_function(test_faces.images)
    assert scores.shape == (len(test_faces), len(test_faces.names))


def test_your_method_page_writes_tables_curves_and_failures(tmp_path, monkeypatch, write_image):
    faces = render(range(26), DEFAULT_LIGHT_DIRECTIONS[::3]).resized((32, 32))
    manifest = pd.DataFrame(
        {
            "path": [f"images/{index}.png" for index in range(len(faces))],
            "person": faces.people,
            "condition": faces.conditions,
            "split": np.where(faces.conditions == faces.frontal, "gallery", "probe"),
        }
    )
    manifest.to_csv(tmp_path / "labels.csv", index=False)
    for image, path in zip(faces.images, manifest["path"], strict=True):
        write_image(image, tmp_path / path)
    monkeypatch.chdir(tmp_path)
    variables = run_code_blocks("docs/your-method.md")

    results = variables["results"]
    latex = BOLD_PATTERN.sub(r"\1", (tmp_path / "rates.tex").read_text())
    assert list(results) == ["Custom", "C3", "Eigenhill", "Weber-face", "DecomposedTexture"]
    assert r"\label{tab:rates}" in latex
    for (name, result), cmc in zip(results.items(), variables["left"].lines, strict=True):
        assert result.rate.low > 100 / 8  # better than chance
        assert f"{name} & {result.rate.value:.1f}" in latex
        assert f"{result.eer.low:.1f}, {result.eer.high:.1f}" in latex
        assert cmc.get_ydata()[[0, -1]].tolist() == [result.rate.value, 100]
    assert len(variables["right"].lines) == 5
    assert (tmp_path / "curves.pdf").read_bytes().startswith(b"%PDF")
    assert len(variables["fixed_result"].to_frame()) == 13 * 7

    open_set_latex = (tmp_path / "open_set.tex").read_text()
    fnirs = {name: result.estimate_fnir(0.01) for name, result in variables["open_results"].items()}
    for name, fnir in fnirs.items():
        assert f"{name} & {fnir.value:.1f}" in BOLD_PATTERN.sub(r"\1", open_set_latex)
    assert f"{min(fnir.value for fnir in fnirs.values()):.1f}" in BOLD_PATTERN.findall(
        open_set_latex
    )
    assert len(variables["det_ax"].lines) == 5
    assert (tmp_path / "det.pdf").read_bytes().startswith(b"%PDF")

    failures = pd.read_csv(tmp_path / "failures.csv")
    assert len(failures) == np.sum(results["Custom"].ranks > 1) > 0
    listed_people = manifest.set_index("path").loc[failures["path"], "person"]
    assert listed_people.tolist() == failures["person"].tolist()
    np.testing.assert_allclose(
        variables["failed_images"],
        [dfe.read_image(path) for path in failures["path"].unique()],
    )

    table = variables["table"]
    for k in table:
        paper_outcome = variables["c2"](variables["eq"].suppress, k)
        np.testing.assert_array_equal(paper_outcome.ranks, table[k]["C2"].ranks)
        assert (table[k]["C2, clipped"].ranks != paper_outcome.ranks).any()
        assert table[k]["clipped − C2"] == table[k]["C2, clipped"] - paper_outcome
    assert "C2, clipped &" in (tmp_path / "variant.tex").read_text()


def test_citation_files_have_current_version():
    assert f"\nversion: {dfe.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"Version {dfe.__version__}}}" in (ROOT / "docs" / "references.bib").read_text()
