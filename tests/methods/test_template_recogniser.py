import numpy as np
import pytest

import dfe_lib as dfe
from dfe_lib.methods import _template_recogniser

LABELS = np.repeat(range(4), 3)
# The draws repeat templates, enrol unequal numbers of images, and leave some people out.
ENROLLED = np.array([[0, 3, 6, 9], [0, 1, 6, 9], [11, 4, 9, 10], [0, 3, 7, 9], [0, 3, 6, 9]])


@pytest.mark.parametrize("model", [dfe.PlainFeatures(np.sqrt), dfe.Eigenface()])
@pytest.mark.parametrize("max_score_count", [1, 100, 10_000])
def test_score_draws_equals_a_fit_in_each_draw(model, max_score_count, monkeypatch):
    monkeypatch.setattr(_template_recogniser, "MAX_BATCH_SCORE_COUNT", max_score_count)
    monkeypatch.setattr(_template_recogniser, "BATCH_SIZE", 3)
    images = np.random.default_rng(0).random((len(LABELS), 6, 5))
    draw_scores = list(model.score_draws(images, LABELS, ENROLLED))
    for indices, scores in zip(ENROLLED, draw_scores, strict=True):
        expected = model.fit(images[indices], LABELS[indices]).similarities(images).T
        np.testing.assert_allclose(scores.ranking, expected, atol=1e-6)
        np.testing.assert_allclose(scores.pairwise, expected, atol=1e-6)


@pytest.mark.parametrize("method", ["NN", "C1", "C3", "C3§"])
def test_score_draws_fuses_components_within_each_draw(canonical, test_faces, method, monkeypatch):
    monkeypatch.setattr(_template_recogniser, "BATCH_SIZE", 3)
    model = dfe.DecomposedEigenface(canonical, method, n=20, n_prime=4)
    images = test_faces.sample(len(LABELS)).images
    draw_scores = list(model.score_draws(images, LABELS, ENROLLED))
    for indices, scores in zip(ENROLLED, draw_scores, strict=True):
        expected = model.fit(images[indices], LABELS[indices]).compute_scores(images)
        np.testing.assert_allclose(scores.ranking, expected.ranking.T, rtol=1e-3, atol=1e-4)
        np.testing.assert_allclose(scores.pairwise, expected.pairwise.T, atol=1e-4)
