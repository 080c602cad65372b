"""The Decomposed Eigenface estimator. `equations.py` has the same steps for one person."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from dfe_lib._typing import Array, Shape
from dfe_lib._validation import (
    check_boolean,
    check_choice,
    check_integer,
    check_number,
    check_shape,
)
from dfe_lib.data.faces import Faces
from dfe_lib.data.pixels import compute_norms
from dfe_lib.methods._canonical_mixin import CanonicalMixin
from dfe_lib.methods._decomposed_enrolment import EnrolmentFeatures
from dfe_lib.methods._decomposed_scoring import (
    ComponentsByRegion,
    extract_feature_vectors,
    flatten_components,
    fuse_scores,
    get_score_components,
    select_dtype,
)
from dfe_lib.methods._template_recogniser import TemplateRecogniser
from dfe_lib.methods.canonical import fit_canonical_lighting, fit_canonical_space
from dfe_lib.methods.equations import KAPPA_RULES, REGIONS, Eigenspace, Lighting
from dfe_lib.methods.recogniser import Scores

METHODS = ("NN", "C0'", "C1'", "C2'", "C3'", "C1", "C2", "C3", "C1§", "C2§", "C3§")
MEASURES = ("correlation", "distance")
PRIME_PATTERN = re.compile("[′’`´]")  # characters that are typed or pasted for '
DEFAULT_SHAPE = (32, 32)
DEFAULT_COMPONENT_COUNT = 45


def normalise_method_name(method: str) -> str:
    """Convert a method's name to its spelling in `METHODS`, from any case or prime, or S for §."""
    name = str(method).strip().upper()
    name = PRIME_PATTERN.sub("'", name).replace("S", "§")
    if name not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)} (S is §), got {method!r}")
    return name


class CanonicalModel(NamedTuple):
    """The canonical spaces and lighting models that one method uses, by facial region."""

    spaces: dict[str, Eigenspace]
    lightings: dict[str, Lighting]

    def space(self, region: str) -> Eigenspace:
        """Get the canonical space of one region, as `DecomposedEigenface.space` does."""
        return self.spaces[region]


@dataclass(eq=False, repr=False)
class DecomposedEigenface(CanonicalMixin, TemplateRecogniser):
    """Shakunaga and Shigenari's Decomposed Eigenface classifier (lesson 5).

    A face is decomposed into its projection in the canonical space, which is mostly lighting, and
    a residual, which is mostly identity. Each enrolled person has an eigenspace for each part.

    Parameters
    ----------
    canonical : Faces
        Aligned faces of other people under many lights.
    method : str, default="C3"
        A row of the paper's Table 2: NN, C0', C1', C2', C3', C1, C2, C3, C1§, C2§ or C3§.
        S may be typed for §, as in "C3S".
    n : int, default=45
        The dimension of the canonical space.
    n_prime : int, optional
        The number of canonical coordinates that are relit. The default is a quarter of the people
        whom any two canonical lights share, but at least 8 and at most `n`.
    w : float, default=3.0
        Pixels of an enrolled residual are suppressed if they lie `w` or more standard deviations
        from its mean. ``np.inf`` suppresses none.
    kappa : {"printed", "nearest", "likeness"}, default="printed"
        The rule that selects an enrolled image for each light: see `equations.suitability`.
    mirror : bool, default=True
        Whether to enrol mirror images too.
    measure : {"correlation", "distance"}, default="correlation"
        How a probe is compared with its reconstruction. "distance" is the distance from
        feature space.
    features : list or tuple of str, default=("eyes", "nose", "mouth")
        The facial regions that a § method adds to the whole face.
    shape : tuple of int, default=(32, 32)
        The (height, width) to which all images are resized.

    Attributes
    ----------
    classes_ : ndarray of shape (people,)
        The sorted names of the enrolled people.
    canonical_model_ : CanonicalModel
        The canonical spaces and lighting models that `method` uses.
    score_components_ : list of list of ScoreComponent
        The similarities that `method` fuses, by facial region.
    eigenspaces_ : dict of ScoreComponent to list of BatchedEigenspaces
        The people's eigenspaces, in one batch for each number of enrolled images.
    class_order_ : ndarray of shape (people,)
        For each of `classes_`, its index in the concatenated batches.

    Examples
    --------
    >>> from dfe_lib import DecomposedEigenface
    >>> from dfe_lib.data.render import render
    >>> canonical, test = render(range(20)).halves()
    >>> enrolled = test.under(test.frontal)
    >>> model = DecomposedEigenface(canonical).fit(enrolled.images, enrolled.people)
    >>> model.predict(test.images[:1]).tolist()
    ['rendered010']
    """

    canonical: Faces
    method: str = "C3"
    _: KW_ONLY
    n: int = DEFAULT_COMPONENT_COUNT
    n_prime: int | None = None
    w: float = 3.0
    kappa: str = "printed"
    mirror: bool = True
    measure: str = "correlation"
    features: Sequence[str] = ("eyes", "nose", "mouth")
    shape: Shape = DEFAULT_SHAPE

    def check_parameters(self) -> None:
        """Validate the constructor parameters. `fit` calls this.

        Raises
        ------
        TypeError
            If `canonical` is not a `Faces`.
        ValueError
            If another parameter is invalid.
        """
        super().check_parameters()
        normalise_method_name(self.method)
        check_integer(self.n, "n", minimum=1)
        if self.n_prime is not None:
            check_integer(self.n_prime, "n_prime", minimum=1)
        check_number(self.w, "w", minimum=0, brackets="(]")
        check_choice(self.kappa, "kappa", KAPPA_RULES)
        check_boolean(self.mirror, "mirror")
        check_choice(self.measure, "measure", MEASURES)
        if not isinstance(self.features, list | tuple):
            raise ValueError(f'features must be a list such as ["eyes"], got {self.features!r}')
        for region in self.features:
            check_choice(region, "each item of features", REGIONS)
        check_shape(self.shape)

    def space(self, region: str = "face") -> Eigenspace:
        """Get the canonical space of a facial region (§3.1). The model need not be fitted.

        Parameters
        ----------
        region : {"face", "eyes", "nose", "mouth"}, default="face"
            The facial region. An unpickled model has only the regions that its method uses.

        Returns
        -------
        Eigenspace
            The mean and the first `n` principal axes of the normalised canonical images.
        """
        self.check_parameters()
        if not isinstance(self.canonical, Faces):  # unpickled, so it has no canonical images
            return _get_pickled_region(self._get_canonical_model().spaces, region)
        check_choice(region, "region", REGIONS)
        return self.canonical.learnt(fit_canonical_space, region, tuple(self.shape), self.n)

    def lighting(self, region: str = "face") -> Lighting:
        """Get the lighting model of a facial region (§4.2). The model need not be fitted.

        Parameters
        ----------
        region : {"face", "eyes", "nose", "mouth"}, default="face"
            The facial region. An unpickled model has only the regions that its method relights.

        Returns
        -------
        Lighting
            The means and the lighting matrices of the canonical lights, in ``space(region)``.
        """
        self.check_parameters()
        if not isinstance(self.canonical, Faces):  # unpickled, so it has no canonical images
            return _get_pickled_region(self._get_canonical_model().lightings, region)
        check_choice(region, "region", REGIONS)
        shape = tuple(self.shape)
        return self.canonical.learnt(fit_canonical_lighting, region, shape, self.n, self.n_prime)

    def _get_score_components(self) -> ComponentsByRegion:
        return get_score_components(normalise_method_name(self.method), self.features, self.measure)

    def _compute_canonical_model(self) -> CanonicalModel:
        components = flatten_components(self._get_score_components())
        spaces = {component.region: self.space(component.region) for component in components}
        lightings = {
            component.region: self.lighting(component.region)
            for component in components
            if component.similarity == "C1"
        }
        return CanonicalModel(spaces, lightings)

    def _get_canonical_parameters(self) -> dict[str, Any]:
        return {
            "method": normalise_method_name(self.method),
            "n": self.n,
            "n_prime": self.n_prime,
            "features": tuple(self.features),
            "shape": tuple(self.shape),
        }

    def _fit_templates(self, images: Array, labels: Array) -> None:
        self.score_components_ = self._get_score_components()
        components = flatten_components(self.score_components_)
        enrolment = EnrolmentFeatures(self, images, components)
        batches = _group_by_image_count(labels)
        batch_labels = [labels[image_indices[:, 0]] for image_indices in batches]
        self.class_order_ = np.argsort(np.concatenate(batch_labels))
        self.eigenspaces_ = {
            component: [enrolment.fit_eigenspaces(component, batch) for batch in batches]
            for component in components
        }

    def _compute_similarities(self, images: Array) -> Array:
        return self._compute_scores(images).ranking

    def _compute_scores(self, images: Array) -> Scores:
        scores = self._fuse_template_scores(self._score_templates(images))
        return Scores(scores.ranking.T, scores.pairwise.T)

    def _score_templates(self, images: Array) -> Array:
        """Compute the (people, components, images) scores, before they are fused."""
        components = flatten_components(self.score_components_)
        dtype = select_dtype(self.measure)
        vectors = extract_feature_vectors(images, components, self.canonical_model_.space, dtype)
        component_scores = []
        for component in components:
            probes = vectors[component]
            probe_norms = compute_norms(probes)
            batch_scores = [
                spaces.compute_scores(spaces.compute_inner_products(probes), probe_norms, component)
                for spaces in self.eigenspaces_[component]
            ]
            component_scores.append(np.concatenate(batch_scores))
        return np.stack(component_scores, axis=1)[self.class_order_]

    def _fuse_template_scores(self, scores: Array) -> Scores:
        components = flatten_components(self.score_components_)
        scores_by_component = dict(zip(components, scores.swapaxes(0, 1), strict=True))
        ranking = fuse_scores(self.score_components_, scores_by_component)
        # The pairwise score is the paper's sum without its division by the best person's score.
        return Scores(ranking, pairwise=scores.sum(axis=1))


def _group_by_image_count(labels: Array) -> list[Array]:
    """Group the people who have K images each, as one (people, K) index array for each K."""
    image_indices = np.argsort(labels, kind="stable")  # each person's images become adjacent
    image_counts = np.bincount(labels)[labels[image_indices]]
    return [image_indices[image_counts == k].reshape(-1, k) for k in np.unique(image_counts)]


def _get_pickled_region[T](values_by_region: dict[str, T], region: str) -> T:
    """Look up a region in a field of `CanonicalModel`, or raise `ValueError`."""
    check_choice(region, "region, in a model pickled without canonical images,", values_by_region)
    return values_by_region[region]
