"""Fast scoring of one image set by several methods of Table 2, over many enrolment draws."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dfe_lib._typing import Array
from dfe_lib.data.pixels import compute_norms
from dfe_lib.methods import equations as eq
from dfe_lib.methods._batched_eigenspaces import BatchedEigenspaces, ScoreComponent
from dfe_lib.methods._decomposed_eigenface import DecomposedEigenface
from dfe_lib.methods._decomposed_enrolment import EnrolmentFeatures
from dfe_lib.methods._decomposed_scoring import (
    extract_feature_vectors,
    flatten_components,
    fuse_scores,
    get_score_components,
    select_dtype,
)

PIXEL_SPACE_METHODS = ("C0'", "C2'", "C2")  # the others compare projections, which are short
MAX_PRECOMPUTED_IMAGES = 4000  # their inner products take 128 MB for each component


class InnerProducts(NamedTuple):
    """The inner products of one component's samples: the images and their mirror images."""

    with_probes: Array  # (samples, probes)
    within_person: Array  # (samples, max samples of a person), with the same person's samples
    index_within_person: Array  # (samples,), each sample's column in `within_person`


class DrawScorer:
    """Scores every image of a set as a probe, against many draws of enrolled images from that set.

    The images are decomposed once, and a component that several methods share is scored once in a
    draw. Up to `MAX_PRECOMPUTED_IMAGES`, the inner products of pixel vectors are computed once
    too, so the cost of a draw does not depend on the number of pixels.

    Parameters
    ----------
    model : DecomposedEigenface
        Provides the canonical spaces and every parameter except `method`. It need not be fitted.
    images : ndarray of shape (images, height, width)
        Aligned faces at `model.shape`.
    people : ndarray of shape (images,)
        The person in each image.
    methods : iterable of str
        The methods to score, spelt as in `METHODS`.
    drawn_indices : ndarray of shape (drawn,)
        The sorted indices of the images that any draw enrols. Only these are prepared to enrol.
    """

    def __init__(
        self,
        model: DecomposedEigenface,
        images: Array,
        people: Array,
        methods: Iterable[str],
        drawn_indices: Array,
    ) -> None:
        self.drawn_indices = drawn_indices
        self.components_by_method = [
            get_score_components(method, model.features, model.measure) for method in methods
        ]
        components = sorted(set().union(*map(flatten_components, self.components_by_method)))
        self.enrolment = EnrolmentFeatures(model, images[drawn_indices], components)
        dtype = select_dtype(model.measure)
        self.probes = extract_feature_vectors(images, components, model.space, dtype)
        self.probe_norms = {
            component: compute_norms(probes) for component, probes in self.probes.items()
        }
        self.inner_products = {
            component: self._precompute_inner_products(component, people[drawn_indices])
            for component in components
            if component.similarity in PIXEL_SPACE_METHODS and len(images) <= MAX_PRECOMPUTED_IMAGES
        }

    def compute_scores(self, image_indices: Array) -> list[Array]:
        """Enrol the (people, K) `image_indices`; return each method's (people, images) scores."""
        enrolment_indices = np.searchsorted(self.drawn_indices, image_indices)
        scores = {
            component: self._score_component(component, enrolment_indices)
            for component in self.probes
        }
        return [fuse_scores(components, scores) for components in self.components_by_method]

    def _precompute_inner_products(self, component: ScoreComponent, people: Array) -> InnerProducts:
        """Compute every inner product that a draw can need for one component."""
        samples = self.enrolment.vectors[component]
        probes = self.probes[component]
        with_probes = samples.astype(probes.dtype) @ probes.T

        names, image_counts = np.unique_counts(people)
        max_sample_count = 2 * image_counts.max()  # with mirror images
        within_person = np.zeros((len(samples), max_sample_count))
        index_within_person = np.empty(len(samples), dtype=int)
        for name in names:
            indices = self.enrolment.add_mirror_indices(np.flatnonzero(people == name))
            within_person[indices, : len(indices)] = samples[indices] @ samples[indices].T
            index_within_person[indices] = np.arange(len(indices))
        return InnerProducts(with_probes, within_person, index_within_person)

    def _score_component(self, component: ScoreComponent, image_indices: Array) -> Array:
        """Compute one component's (people, images) scores. `image_indices` index `enrolment`."""
        if component in self.inner_products:
            with_probes, within_person, index_within_person = self.inner_products[component]
            sample_indices = self.enrolment.add_mirror_indices(image_indices)
            column_indices = index_within_person[sample_indices]
            gram = within_person[sample_indices[:, :, None], column_indices[:, None, :]]
            k = image_indices.shape[1]
            spaces = BatchedEigenspaces.from_gram(gram, eq.dimension(k))
            # A basis vector is a weighted sum of samples, and so are its inner products.
            weights = spaces.basis.astype(with_probes.dtype)
            inner_products = weights @ with_probes[sample_indices]
        else:
            spaces = self.enrolment.fit_eigenspaces(component, image_indices)
            inner_products = spaces.compute_inner_products(self.probes[component])
        return spaces.compute_scores(inner_products, self.probe_norms[component], component)
