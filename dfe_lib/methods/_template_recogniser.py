"""Scoring many draws at once, for recognisers whose templates are independent of each other."""

from collections.abc import Iterator
from itertools import batched

import numpy as np

from dfe_lib._typing import Array
from dfe_lib.methods.recogniser import BATCH_SIZE, Draws, Recogniser, Scores

# Bounds the memory of the draws that are scored together. It counts (template, image) pairs, for
# each of which a fused method stores up to 8 scores.
MAX_BATCH_SCORE_COUNT = 5_000_000

type ImageGroup = tuple[int, ...]
"""The indices of the images from which one person is enrolled in one draw."""


class TemplateRecogniser(Recogniser):
    """A recogniser whose score for a person depends on that person's enrolled images alone.

    So a template that recurs in several draws is scored once, and the templates of many draws are
    scored together, in matrix products that are large enough to be efficient.

    A subclass that fuses several such scores across the people of a draw overrides
    `_score_templates` and `_fuse_template_scores`.
    """

    def _score_templates(self, features: Array) -> Array:
        """Compute the (n_people, ..., n) scores of probes against each template alone."""
        return self._compute_similarities(features).T

    def _fuse_template_scores(self, scores: Array) -> Scores:
        """Convert the `_score_templates` of one draw's people to (n_people, n) scores."""
        return Scores(ranking=scores, pairwise=scores)

    def _iter_draw_scores(
        self, features: Array, labels: Array, enrolled: Draws
    ) -> Iterator[Scores]:
        max_scores_per_draw = max(map(len, enrolled)) * len(features)
        draws_per_batch = max(MAX_BATCH_SCORE_COUNT // max_scores_per_draw, 1)
        for draw_batch in batched(enrolled, draws_per_batch, strict=False):
            groups_by_draw = [_group_by_person(indices, labels) for indices in draw_batch]
            unique_groups = sorted(set().union(*groups_by_draw))
            scores_by_group = self._score_groups(features, unique_groups)
            for groups in groups_by_draw:
                scores = np.array([scores_by_group[group] for group in groups])
                yield self._fuse_template_scores(scores)
            del scores_by_group  # before the next batch's scores are allocated

    def _score_groups(self, features: Array, groups: list[ImageGroup]) -> dict[ImageGroup, Array]:
        """Enrol each group as a person of its own, and compute its (..., n_images) scores."""
        scores_by_group: dict[ImageGroup, Array] = {}
        for group_batch in batched(groups, BATCH_SIZE, strict=False):
            group_sizes = [len(group) for group in group_batch]
            group_labels = np.repeat(range(len(group_batch)), group_sizes)
            self._fit_templates(features[np.concatenate(group_batch)], group_labels)
            scores = np.ascontiguousarray(self._score_templates(features))
            scores_by_group.update(zip(group_batch, scores, strict=True))
        return scores_by_group


def _group_by_person(image_indices: Array, labels: Array) -> list[ImageGroup]:
    """Split one draw's image indices by person, in ascending order of label."""
    enrolled_labels = labels[image_indices]
    return [
        tuple(image_indices[enrolled_labels == label].tolist())
        for label in np.unique(enrolled_labels)
    ]
