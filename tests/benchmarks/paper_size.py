"""Decomposed Eigenface at the paper's size; docs/replication.md has the design.

Writes `paper_size_pie.csv`, `paper_size_rendered.csv` and `n_prime.csv`.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

import dfe_lib as dfe
from dfe_lib import databases
from dfe_lib.data.frames import TIGHT
from dfe_lib.data.pixels import compute_norms
from dfe_lib.data.render import render
from dfe_lib.display import Table
from dfe_lib.experiments.protocols import random_draws
from dfe_lib.experiments.rates import Outcome
from dfe_lib.methods import equations as eq
from dfe_lib.methods._batched_eigenspaces import ScoreComponent
from dfe_lib.methods._decomposed_enrolment import EnrolmentFeatures
from dfe_lib.methods._decomposed_scoring import extract_feature_vectors
from dfe_lib.methods.canonical import MIN_DEFAULT_N_PRIME
from tests.benchmarks.tasks import SMALL
from tests.benchmarks.timing import TABLE_DIRECTORY

SEED = 2001
PARTITION_COUNT = 2
DRAW_COUNT = 20
SHIFT_STD_PIXELS = 0.5
N_PRIMES_BY_CANONICAL_SIZE = {18: [8], 34: [16], 50: [8, 24]}  # the size is in people
COMPARISONS = [("C1", "C1'"), ("C2", "C2'"), ("C3", "C2"), ("C3§", "C3")]  # (method, baseline)
N_PRIME_PERCENTAGES = [0, 25, 35, 45]  # candidates for the default n′, of the canonical people


class Split(NamedTuple):
    partition_index: int
    test_names: np.ndarray
    canonical_names: np.ndarray  # everybody else, shuffled; a canonical set is a prefix of these


class Configuration(NamedTuple):
    canonical_set: str
    alignment: str
    method: str


def shift_randomly(faces, rng):
    """Translate each image by a normally distributed offset."""
    offsets = rng.normal(0, SHIFT_STD_PIXELS, size=(len(faces), 2))
    shifted_images = [
        ndimage.shift(image, offset, order=1, mode="nearest")
        for image, offset in zip(faces.images, offsets, strict=True)
    ]
    return replace(faces, images=np.array(shifted_images))


def make_alignments(faces, rng):
    """Map each kind of alignment to {region: the faces from which that region is cropped}."""
    shifted_by_region = {region: shift_randomly(faces, rng) for region in eq.REGIONS}
    return {
        "as it is": dict.fromkeys(eq.REGIONS, faces),
        "shifted": dict.fromkeys(eq.REGIONS, shifted_by_region["face"]),
        "features shifted apart": shifted_by_region,
    }


def generate_splits(names, gallery_size, rng):
    """Yield random splits of the people, such that each partition tests everybody once."""
    for partition_index in range(PARTITION_COUNT):
        for test_names in rng.permutation(names).reshape(-1, gallery_size):
            canonical_names = rng.permutation(np.setdiff1d(names, test_names))
            yield Split(partition_index, test_names, canonical_names)


def score_region(model, region, images, enrolled):
    """Compute the (draws, people, images) scores by similarity in one region, with K = 1."""
    similarities = ["C1'", "C2'", "C1", "C2"] if region == "face" else ["C1", "C2"]
    components = [ScoreComponent(region, name, model.measure) for name in similarities]
    enrolment = EnrolmentFeatures(model, images, components)
    vectors = extract_feature_vectors(images, components, model.space, np.float32)
    scores = {name: [] for name in similarities}
    for component, probes in vectors.items():
        probe_norms = compute_norms(probes)
        for image_indices in enrolled:
            spaces = enrolment.fit_eigenspaces(component, image_indices[:, None])
            inner_products = spaces.compute_inner_products(probes)
            draw_scores = spaces.compute_scores(inner_products, probe_norms, component)
            scores[component.similarity].append(draw_scores)
    return scores


def combine_by_draw(*scores):
    return [eq.combine(*draw_scores) for draw_scores in zip(*scores, strict=True)]


def fuse_methods(scores_by_region):
    """Compute the scores by method from the result of `score_region` for each region."""
    face_scores = scores_by_region["face"]
    c3_by_region = {
        region: combine_by_draw(scores["C1"], scores["C2"])
        for region, scores in scores_by_region.items()
    }
    return {
        "C1'": face_scores["C1'"],
        "C2'": face_scores["C2'"],
        "C3'": combine_by_draw(face_scores["C1'"], face_scores["C2'"]),
        "C1": face_scores["C1"],
        "C2": face_scores["C2"],
        "C3": c3_by_region["face"],
        "C3§": combine_by_draw(*c3_by_region.values()),
    }


def evaluate_split(alignments, protocol, canonical_names):
    """Yield each `Configuration`, with the (draws, images) ranks of one split's test images."""
    # Alignments share some (region, faces) pairs, which are scored only once.
    sources = {source for regions in alignments.values() for source in regions.items()}
    for canonical_size, n_primes in N_PRIMES_BY_CANONICAL_SIZE.items():
        canonical_sets = {faces: faces.of(canonical_names[:canonical_size]) for _, faces in sources}
        for n_prime in n_primes:
            scores = {}
            for region, faces in sources:
                model = dfe.DecomposedEigenface(canonical_sets[faces], n_prime=n_prime)
                images = faces.of(protocol.faces.names).images
                scores[region, faces] = score_region(model, region, images, protocol.enrolled)

            label = f"{canonical_size} people, n′ = {n_prime}"
            for alignment, regions in alignments.items():
                region_scores = {region: scores[region, faces] for region, faces in regions.items()}
                for method, scores_by_draw in fuse_methods(region_scores).items():
                    ranks = [protocol.ranks(draw_scores) for draw_scores in scores_by_draw]
                    yield Configuration(label, alignment, method), protocol.outcome(ranks).ranks


def run_study(faces, gallery_size):
    """Tabulate rates and paired differences, with a row for each canonical set and alignment."""
    rng = np.random.default_rng(SEED)
    alignments = make_alignments(faces, rng)
    all_ranks = defaultdict(lambda: np.zeros((PARTITION_COUNT, DRAW_COUNT, len(faces)), dtype=int))
    for split in generate_splits(faces.names, gallery_size, rng):
        test_faces = faces.of(split.test_names)
        protocol = random_draws(test_faces, k=1, draws=DRAW_COUNT, seed=rng.integers(2**32))
        is_test_image = np.isin(faces.people, split.test_names)
        for configuration, ranks in evaluate_split(alignments, protocol, split.canonical_names):
            all_ranks[configuration][split.partition_index][:, is_test_image] = ranks

    rows = defaultdict(dict)
    for (canonical_set, alignment, method), ranks in all_ranks.items():
        rows[canonical_set, alignment][method] = Outcome(np.vstack(ranks), faces.people).rate
    for row in rows.values():
        for method, baseline in COMPARISONS:
            row[f"{method} − {baseline}"] = row[method] - row[baseline]
    table = pd.DataFrame(rows).T.rename_axis(["canonical set", "alignment"])
    return table.reset_index("alignment")


def compare_n_prime_rules():
    """Tabulate the rates of C1 and C3 on the development tasks, for each candidate default n′."""
    ar_faces = databases.ar_people(dfe.load("ar"), development=True).under(["01", "05", "06"])
    tasks = {
        "rendered": render(seed=2).resized(SMALL).halves(),
        "AR": (dfe.load("yale-b").resized(SMALL).within(77), ar_faces.framed(TIGHT)),
    }
    columns = {}
    for task_name, (canonical, test_faces) in tasks.items():
        shared_count = eq.people_in_common(canonical.people, canonical.conditions)
        n_primes = [
            max(shared_count * percentage // 100, MIN_DEFAULT_N_PRIME)
            for percentage in N_PRIME_PERCENTAGES
        ]
        tables = [
            dfe.table2(canonical, test_faces, ks=[1], methods=["C1", "C3"], n_prime=n_prime)
            for n_prime in n_primes
        ]
        columns[f"n′, {task_name}"] = n_primes
        for method, rates in pd.concat(tables, axis=1).iterrows():
            columns[f"{method}, {task_name}"] = rates.tolist()
    table = pd.DataFrame(columns, index=pd.Index(N_PRIME_PERCENTAGES, name="fraction (%)"))
    rate_columns = table.filter(like="C")
    return table.assign(mean=rate_columns.mean(axis=1))


def main():
    rendered_faces = render(seed=1).resized(SMALL)
    table = Table(run_study(rendered_faces, gallery_size=50))
    table.to_csv(TABLE_DIRECTORY / "paper_size_rendered.csv")
    if databases.is_available("pie"):
        pie_faces = dfe.load("pie").under([f"dark{flash:02}" for flash in range(1, 22)])
        table = Table(run_study(pie_faces, gallery_size=17))
        table.to_csv(TABLE_DIRECTORY / "paper_size_pie.csv")
    else:
        print("paper_size: skipped paper_size_pie.csv, because DFE_PIE is not set")
    if databases.is_available("ar"):
        Table(compare_n_prime_rules()).to_csv(TABLE_DIRECTORY / "n_prime.csv")
    else:
        print("paper_size: skipped n_prime.csv, because DFE_AR is not set")
