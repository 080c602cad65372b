"""Enrolment in Decomposed Eigenface: from images to the eigenspaces of many people at once."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from sklearn.utils import gen_batches

from dfe_lib._typing import Array
from dfe_lib.data.pixels import compute_norms
from dfe_lib.methods import equations as eq
from dfe_lib.methods._batched_eigenspaces import BatchedEigenspaces, ScoreComponent
from dfe_lib.methods._decomposed_scoring import extract_feature_vectors, select_dtype

if TYPE_CHECKING:
    from dfe_lib.methods._decomposed_eigenface import DecomposedEigenface

RELIGHT_BATCH_SIZE = 256  # images; bounds the memory of `equations.relight`


class EnrolmentFeatures:
    """Images that are mirrored, decomposed, relit and denoised once, for any number of enrolments.

    The *samples* are the images, followed by their mirror images if `model.mirror` is True.

    Parameters
    ----------
    model : DecomposedEigenface
        Provides the parameters and the canonical spaces. It need not be fitted.
    images : ndarray of shape (images, height, width)
        Aligned faces at `model.shape`.
    components : sequence of ScoreComponent
        The components for which `fit_eigenspaces` will be called.

    Attributes
    ----------
    vectors : dict of ScoreComponent to ndarray of shape (samples, d)
        The feature vectors. For C2, their spikes are suppressed (§5.1).
    relit_coordinates : dict of ScoreComponent to ndarray of shape (samples, L, n′)
        For C1, the coordinates that relighting changes, under each of the L lights (§4.2).
    suitability : dict of ScoreComponent to ndarray of shape (samples, L)
        For C1, the scores that the selection function κ maximises (§4.3).
    """

    def __init__(
        self, model: DecomposedEigenface, images: Array, components: Sequence[ScoreComponent]
    ) -> None:
        self.dtype = select_dtype(model.measure)
        self.mirror = model.mirror
        self.image_count = len(images)
        samples = eq.with_mirrors(images) if model.mirror else images
        self.vectors = extract_feature_vectors(samples, components, model.space, np.float64)
        self.relit_coordinates: dict[ScoreComponent, Array] = {}
        self.suitability: dict[ScoreComponent, Array] = {}
        for component, vectors in self.vectors.items():
            if component.similarity == "C1":
                self._relight_samples(component, model.lighting(component.region), model.kappa)
            elif component.similarity == "C2":
                self.vectors[component] = eq.suppress(vectors, model.w)

    def add_mirror_indices(self, image_indices: Array) -> Array:
        """Convert (..., K) image indices to sample indices: (..., 2K) with mirror images."""
        if not self.mirror:
            return image_indices
        return np.concatenate([image_indices, image_indices + self.image_count], axis=-1)

    def fit_eigenspaces(
        self, component: ScoreComponent, image_indices: Array
    ) -> BatchedEigenspaces:
        """Fit one component's eigenspaces to the images with these (people, K) indices."""
        k = image_indices.shape[1]
        sample_indices = self.add_mirror_indices(image_indices)
        if component.similarity == "C1":
            m = eq.dimension(k, virtual=True)
            return self._fit_virtual_eigenspaces(component, sample_indices, m)

        samples = self.vectors[component][sample_indices]
        if component.similarity == "NN":
            return BatchedEigenspaces(samples, compute_norms(samples) ** 2)
        basis, squared_norms = BatchedEigenspaces.from_samples(samples, eq.dimension(k))
        return BatchedEigenspaces(basis.astype(self.dtype), squared_norms)

    def _relight_samples(self, component: ScoreComponent, lighting: eq.Lighting, rule: str) -> None:
        """Store one component's `relit_coordinates` and `suitability`."""
        projections = self.vectors[component]
        n_prime = lighting.matrices.shape[-1]
        relit_batches = []
        suitability_batches = []
        for batch in gen_batches(len(projections), RELIGHT_BATCH_SIZE):
            relit = eq.relight(projections[batch], lighting)
            relit_batches.append(relit[..., :n_prime].copy())  # a view would keep all n in memory
            suitability_batches.append(eq.suitability(projections[batch], lighting, rule))
        self.relit_coordinates[component] = np.concatenate(relit_batches)
        self.suitability[component] = np.concatenate(suitability_batches)

    def _fit_virtual_eigenspaces(
        self, component: ScoreComponent, sample_indices: Array, m: int
    ) -> BatchedEigenspaces:
        """Fit `eq.eigenspace(eq.virtual_samples(...), m)` for each row of `sample_indices`.

        A person has L virtual samples, one for each light. Each is a real sample, selected by κ,
        in which the first n′ coordinates are relit and the other n − n′ stay fixed. If κ selects S
        different samples, the fixed parts span only S dimensions. In an orthonormal basis of that
        span, the eigenproblem has size n′ + S at most, however many lights there are.
        """
        _, light_count, n_prime = self.relit_coordinates[component].shape
        suitability = self.suitability[component]
        selected_indices = _select_samples(suitability, sample_indices)  # (people, S)
        kappa = suitability[selected_indices].argmax(axis=1)  # (people, L), each in range(S)

        # The relit part of each virtual sample: (people, L, n′).
        source_indices = np.take_along_axis(selected_indices, kappa, axis=1)
        relit_coordinates = self.relit_coordinates[component][source_indices, range(light_count)]

        # The fixed part, reduced from n − n′ coordinates to at most S: (people, L, S).
        fixed_parts = self.vectors[component][selected_indices][..., n_prime:]
        fixed_basis, reduced_columns = np.linalg.qr(fixed_parts.mT)
        person_indices = np.arange(len(sample_indices))[:, None]
        fixed_coordinates = reduced_columns.mT[person_indices, kappa]

        virtual_samples = np.concatenate([relit_coordinates, fixed_coordinates], axis=2)
        reduced_basis, squared_norms = BatchedEigenspaces.from_samples(virtual_samples, m)

        # Map back to all n coordinates. `fixed_basis` is orthonormal, so norms do not change.
        relit_part, fixed_part = np.split(reduced_basis, [n_prime], axis=2)
        basis = np.concatenate([relit_part, fixed_part @ fixed_basis.mT], axis=2)
        return BatchedEigenspaces(basis, squared_norms)


def _select_samples(suitability: Array, sample_indices: Array) -> Array:
    """Keep, in each person's row of `sample_indices`, the samples that κ selects for any light.

    Rows must have equal lengths, so shorter ones are padded with samples that κ does not select.
    """
    kappa = suitability[sample_indices].argmax(axis=1)  # (people, L)
    is_selected = np.zeros(sample_indices.shape, dtype=bool)
    np.put_along_axis(is_selected, kappa, True, axis=1)
    max_selected_count = is_selected.sum(axis=1).max()
    selected_first = np.argsort(~is_selected, axis=1, kind="stable")
    return np.take_along_axis(sample_indices, selected_first[:, :max_selected_count], axis=1)
