"""`Gallery` on unconstrained images, from the directory DFE_PEOPLE. It saves numbers only."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter, ImageOps

import dfe_lib as dfe
from dfe_lib._io.directory import is_image_file, list_files
from dfe_lib._io.path_labels import parse_labels
from dfe_lib.display import Table
from dfe_lib.experiments.rates import estimate
from dfe_lib.gallery.align import MIN_DETECTION_SIZE
from tests.benchmarks.timing import TABLE_DIRECTORY

GALLERY_COUNT = 4  # with no person in common
MAX_GALLERY_SIZE = 50  # people, from one image each
MAX_PROBES_PER_PERSON = 2
IMPOSTORS_PER_GALLERY = 100
LFW_PERSON_COUNT = 5749


class ProbeResult(NamedTuple):
    person: str
    is_detected: bool
    is_mated: bool
    is_rank_1_correct: bool = False
    is_accepted: bool = False


def keep_image(image):
    return image


def blur_image(image):
    return image.filter(ImageFilter.GaussianBlur(min(image.size) / 100))


# The transform of every tenth enrolled image, and that of all probes.
TRANSFORMS = {
    "as taken": (keep_image, keep_image),
    "mirrored": (keep_image, ImageOps.mirror),
    "on their side": (keep_image, lambda image: image.rotate(90, expand=True)),
    "blurred, like a tenth of the gallery": (blur_image, blur_image),
}


def list_paths_by_person(directory):
    """Return each person's files. Of LFW, only the evaluation people: surnames from M to Z."""
    image_paths = [path for path in list_files(directory) if is_image_file(path)]
    labels = parse_labels(image_paths, directory, pattern=None, allow_top_level_files=True)
    paths = defaultdict(list)
    for path, (person, _) in labels.items():
        paths[person].append(path)
    if len(paths) == LFW_PERSON_COUNT:
        return {name: paths[name] for name in paths if name.split("_")[-1].upper() >= "M"}
    return paths


def draw_galleries(paths_by_person):
    """Yield the (person, path) pairs to enrol and those to identify, for each gallery."""
    people = np.random.default_rng(0).permutation(sorted(paths_by_person)).tolist()
    enrollable_people = [person for person in people if len(paths_by_person[person]) > 1]
    size = min(MAX_GALLERY_SIZE, len(enrollable_people), len(people) // 2)
    if not size:
        raise ValueError(
            "DFE_PEOPLE must contain at least 2 people, and at least 1 with several images; "
            f"got {len(people)} and {len(enrollable_people)}"
        )
    for index in range(min(GALLERY_COUNT, len(enrollable_people) // size)):
        enrolled_people = enrollable_people[index * size : (index + 1) * size]
        other_people = [person for person in people if person not in enrolled_people]
        impostors = np.roll(other_people, -index * IMPOSTORS_PER_GALLERY)[:IMPOSTORS_PER_GALLERY]
        references = [(person, paths_by_person[person][0]) for person in enrolled_people]
        mated_probes = [
            (person, path)
            for person in enrolled_people
            for path in paths_by_person[person][1 : 1 + MAX_PROBES_PER_PERSON]
        ]
        non_mated_probes = [(person, paths_by_person[person][0]) for person in impostors.tolist()]
        yield references, mated_probes + non_mated_probes


def read_pillow_image(path):
    pixels = dfe.read_image(path, MIN_DETECTION_SIZE)
    return Image.fromarray(np.rint(255 * pixels).astype(np.uint8))


def run_trial(canonical, references, probes, transform_reference, transform_probe):
    """Yield a ProbeResult for each probe. A person whose enrolment fails is an impostor."""
    gallery = dfe.Gallery(canonical)
    for index, (person, path) in enumerate(references):
        with suppress(ValueError):
            image = read_pillow_image(path)
            gallery.enrol(person, transform_reference(image) if index % 10 == 0 else image)
    for person, path in probes:
        try:
            match = gallery.identify(transform_probe(read_pillow_image(path)))
        except ValueError:
            yield ProbeResult(person, is_detected=False, is_mated=person in gallery)
        else:
            yield ProbeResult(
                person,
                is_detected=True,
                is_mated=person in gallery,
                is_rank_1_correct=match.nearest == person,
                is_accepted=match.name is not None,
            )


def measure_rates(canonical, paths_by_person):
    """Return percentages for each transform. All but the first count detected faces only."""
    estimate_rate = partial(estimate, is_rate=True)
    rows = {}
    for name, transforms in TRANSFORMS.items():
        results = []
        for references, probes in draw_galleries(paths_by_person):
            results += run_trial(canonical, references, probes, *transforms)
        columns = map(np.array, zip(*results, strict=True))
        people, is_detected, is_mated, is_correct, is_accepted = columns
        is_true_positive = is_correct & is_accepted
        is_false_positive = is_accepted & ~is_mated
        mated_mask = is_detected & is_mated
        non_mated_mask = is_detected & ~is_mated
        rows[name] = {
            "one face found": estimate_rate(100.0 * is_detected, people),
            "rank-1 rate": estimate_rate(100.0 * is_correct, people, mated_mask),
            "TPIR": estimate_rate(100.0 * is_true_positive, people, mated_mask),
            "FPIR": estimate_rate(100.0 * is_false_positive, people, non_mated_mask),
        }
    return pd.DataFrame(rows).T.rename_axis("probes")


def main():
    if not os.environ.get("DFE_PEOPLE"):
        raise SystemExit("set DFE_PEOPLE to a directory with a subdirectory for each person")
    paths_by_person = list_paths_by_person(Path(os.environ["DFE_PEOPLE"]).expanduser())
    table = Table(measure_rates(dfe.load("yale-b"), paths_by_person))
    table.to_csv(TABLE_DIRECTORY / "everyday.csv")
    print(table)
