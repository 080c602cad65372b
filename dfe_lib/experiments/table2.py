"""The experiment of Decomposed Eigenface's Table 2 (§6.3 and §6.4)."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_info, threadpool_limits
from tqdm.auto import tqdm

from dfe_lib._typing import Array
from dfe_lib._validation import check_integer
from dfe_lib.data.faces import Faces
from dfe_lib.experiments._draw_scorer import DrawScorer
from dfe_lib.experiments.protocols import Protocol, check_apart, check_faces, random_draws
from dfe_lib.experiments.rates import Outcome
from dfe_lib.methods._decomposed_eigenface import (
    METHODS,
    DecomposedEigenface,
    normalise_method_name,
)

__all__ = ["outcomes", "table2"]

DEFAULT_KS = (1, 2, 3, 4, 5)
MAX_THREAD_COUNT = 4
PROGRESS_DELAY_SECONDS = 2


def table2(
    canonical: Faces,
    test: Faces,
    draws: int = 100,
    seed: int = 0,
    *,
    ks: Sequence[int] = DEFAULT_KS,
    methods: Sequence[str] = METHODS,
    **parameters: Any,
) -> pd.DataFrame:
    """Measure the rank-1 identification rates of Table 2.

    Each draw enrols K random images of each test person, and uses the other images as probes.
    All methods share the same draws.

    Parameters
    ----------
    canonical, test : Faces
        Aligned faces of different people: the canonical set, and the people to identify.
    draws : int, default=100
        The number of random draws for each K.
    seed : int, default=0
        The random seed of the draws.
    ks : sequence of int, default=(1, 2, 3, 4, 5)
        The values of K, the number of enrolled images per person.
    methods : sequence of str, optional
        The rows of Table 2 to measure. The default is all eleven.
    **parameters
        Parameters of `DecomposedEigenface`. A single `method` overrides `methods`.

    Returns
    -------
    DataFrame
        The rates in percent, with a row for each method and a column for each K.

    Raises
    ------
    ValueError
        If a parameter is invalid, the two sets overlap, or `test` has too few images for a K.

    Examples
    --------
    >>> from dfe_lib import table2
    >>> from dfe_lib.data.render import render
    >>> canonical, test = render(range(20)).halves()
    >>> table2(canonical, test, draws=2, ks=[1, 2]).shape
    (11, 2)
    """
    table = outcomes(canonical, test, draws, seed, ks=ks, methods=methods, **parameters)
    return table.map(Outcome.percent)


def outcomes(
    canonical: Faces,
    test: Faces,
    draws: int = 100,
    seed: int = 0,
    *,
    ks: Sequence[int] = DEFAULT_KS,
    methods: Sequence[str] = METHODS,
    **parameters: Any,
) -> pd.DataFrame:
    """Run the experiment of `table2`, and keep the ranks and confidence intervals.

    Parameters
    ----------
    canonical, test : Faces
        Aligned faces of different people: the canonical set, and the people to identify.
    draws : int, default=100
        The number of random draws for each K.
    seed : int, default=0
        The random seed of the draws.
    ks : sequence of int, default=(1, 2, 3, 4, 5)
        The values of K, the number of enrolled images per person.
    methods : sequence of str, optional
        The rows of Table 2 to measure. The default is all eleven.
    **parameters
        Parameters of `DecomposedEigenface`. A single `method` overrides `methods`.

    Returns
    -------
    DataFrame
        An `Outcome` for each method (row) and K (column), which prints with its interval. It has
        ranks but no scores: for scores and ROC curves, use `evaluate`.

    Raises
    ------
    ValueError
        If a parameter is invalid, the two sets overlap, or `test` has too few images for a K.
    """
    if "method" in parameters:
        methods = [parameters.pop("method")]
    _check_non_empty_list(ks, "ks")
    _check_non_empty_list(methods, "methods")
    for k in ks:
        check_integer(k, "each item of ks", minimum=1)
    check_faces(test, "test")
    model = DecomposedEigenface(canonical, **parameters)
    model.check_parameters()
    check_apart(canonical, test)

    protocols = {k: random_draws(test, k, draws, seed) for k in ks}
    images = test.resized(model.shape).images
    drawn_indices = np.unique(np.hstack([protocol.enrolled for protocol in protocols.values()]))
    method_names = map(normalise_method_name, methods)
    scorer = DrawScorer(model, images, test.people, method_names, drawn_indices)

    # A draw's matrices are too small for parallel BLAS, so its threads take one draw each.
    blas_thread_count = max((library["num_threads"] for library in threadpool_info()), default=1)
    thread_count = min(blas_thread_count, MAX_THREAD_COUNT)
    columns = {}
    with ThreadPoolExecutor(max_workers=thread_count) as pool, threadpool_limits(limits=1):
        progress = tqdm(protocols.items(), desc="K", delay=PROGRESS_DELAY_SECONDS, leave=False)
        for k, protocol in progress:
            compute_ranks = partial(_compute_draw_ranks, scorer, protocol)
            ranks_by_draw = pool.map(compute_ranks, protocol.enrolled)
            ranks_by_method = zip(*ranks_by_draw, strict=True)
            columns[k] = [protocol.outcome(ranks) for ranks in ranks_by_method]
    return pd.DataFrame(columns, index=methods).rename_axis(index="method", columns="K")


def _check_non_empty_list(values: object, name: str) -> None:
    """Require a collection, other than a string, with at least one item."""
    if isinstance(values, str) or not isinstance(values, Collection) or len(values) == 0:
        raise ValueError(f"{name} must be a non-empty list, got {values!r}")


def _compute_draw_ranks(scorer: DrawScorer, protocol: Protocol, enrolled: Array) -> list[Array]:
    """Compute each method's (images,) ranks in the draw with these `enrolled` image indices."""
    person_count = protocol.labels.max() + 1
    image_indices = enrolled.reshape(person_count, -1)
    return [protocol.ranks(scores) for scores in scorer.compute_scores(image_indices)]
