"""One loader for each named database."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from dfe_lib._io.image import decode_image
from dfe_lib._io.matlab import read_matlab_file
from dfe_lib._io.path_labels import ImageLabel
from dfe_lib.data.faces import Faces, set_read_only
from dfe_lib.data.frames import PIE_FRAME, TIGHT, WIDE, Frame
from dfe_lib.data.render import HEAD, render
from dfe_lib.databases._download import DataUnavailableError, fetch_database
from dfe_lib.databases._specs import AR, YALE, YALE_B, PathsByLabel
from dfe_lib.gallery.align import Aligner

PIE_FILE_NAME = "PIE_pose27.mat"
PIE_PERSON_COUNT = 68
PIE_CONDITIONS = [f"{room}{flash:02}" for room in ("dark", "lit") for flash in range(1, 22)]
AR_LAST_DEVELOPMENT_NUMBER = 25

# These may not be redistributed. Each value describes the path that the user must supply.
RESTRICTED_DATABASES = {
    "ar": "your directory of the cropped release",
    "pie": f"your {PIE_FILE_NAME}",
}

# The rendered substitute for Yale: its conditions, as (azimuth, elevation) in degrees.
YALE_LIGHT_DIRECTIONS = {
    "centerlight": (0, 30),
    "leftlight": (50, 0),
    "normal": (0, 0),
    "rightlight": (-50, 0),
}
RENDERED_HEAD_IDS = range(100, 115)  # disjoint from the people of the database "rendered"


def load_yale_b(directory: Path | None = None) -> Faces:
    """Load the 2,414 usable images of the cropped Extended Yale B."""
    image_files = YALE_B.verify_image_files(directory or fetch_database(YALE_B))
    return _read_faces(image_files, "Yale B", frame=TIGHT, front=None)


def list_yale_files(directory: Path | None = None) -> PathsByLabel:
    """List Yale's files by person and condition, without the nine duplicates of `normal`."""
    image_files = YALE.verify_image_files(directory or fetch_database(YALE))
    unique_files = {}
    for label, path in image_files.items():
        normal_path = image_files[ImageLabel(label.person, "normal")]
        if path == normal_path or path.read_bytes() != normal_path.read_bytes():
            unique_files[label] = path
    return unique_files


def yale_whole(folder: Path | None = None) -> Faces:
    """Load the Yale Face Database uncropped and unaligned.

    Parameters
    ----------
    folder : Path, optional
        The directory of a complete copy. By default, the one that `load("yale")` reads.

    Returns
    -------
    Faces
        156 images of 15 people. Nine files that duplicate the condition "normal" are skipped.
    """
    return _read_faces(list_yale_files(folder), "Yale", frame=None, front="normal")


def load_yale(directory: Path | None = None) -> Faces:
    """Load the Yale Face Database, aligned to Yale B and cropped to the same frame."""
    aligner = Aligner.learn(load_yale_b())
    return aligner.align(yale_whole(directory), TIGHT)


def whole_photos(database: str) -> Faces:
    """Load uncropped images of other people than those in a database, from another camera.

    Parameters
    ----------
    database : str
        The name or the path of the database that is in use.

    Returns
    -------
    Faces
        For "rendered", 15 rendered heads under four of Yale's conditions. Otherwise `yale_whole()`.
    """
    if database != "rendered":
        return yale_whole()
    light_directions = list(YALE_LIGHT_DIRECTIONS.values())
    heads = render(RENDERED_HEAD_IDS, light_directions, HEAD, ambient=0.3, jitter=0.04)
    conditions = list(YALE_LIGHT_DIRECTIONS) * len(RENDERED_HEAD_IDS)
    return Faces(heads.images, heads.people, conditions, "rendered heads")


def is_available(database: str) -> bool:
    """Check whether a named database can be loaded.

    Parameters
    ----------
    database : str
        A name that `load` accepts.

    Returns
    -------
    bool
        False for "ar" or "pie" unless `DFE_AR` or `DFE_PIE` gives the path of the user's own copy.
    """
    return database not in RESTRICTED_DATABASES or bool(os.environ.get(f"DFE_{database.upper()}"))


def _get_local_database_path(database: str) -> Path:
    """Return the path of a restricted database from its environment variable."""
    title = database.upper()
    if not is_available(database):
        raise DataUnavailableError(
            f"{title} may not be redistributed. "
            f"Set DFE_{title} to {RESTRICTED_DATABASES[database]}."
        )
    return Path(os.environ[f"DFE_{title}"]).expanduser()


def load_ar(directory: Path | None = None) -> Faces:
    """Load the cropped AR release. People are `m-001` and so on, and conditions `01` to `26`."""
    image_files = AR.verify_image_files(directory or _get_local_database_path("ar"))
    return _read_faces(image_files, "AR", frame=WIDE, front="01")


def ar_people(ar: Faces, development: bool = False) -> Faces:
    """Select AR's evaluation people or its development people.

    Parameters
    ----------
    ar : Faces
        The result of `load("ar")`, or a subset of it.
    development : bool, default=False
        False selects the men and women numbered 26 to 50, and True those numbered 1 to 25.

    Returns
    -------
    Faces
    """
    selected_people = []
    for person in ar.names:
        _, _, number = person.partition("-")
        is_development = int(number) <= AR_LAST_DEVELOPMENT_NUMBER
        if is_development == development:
            selected_people.append(person)
    return ar.of(selected_people)


def load_pie(path: Path | None = None) -> Faces:
    """Load the frontal PIE images: 21 flashes in a dark room, and 21 in a lit one."""
    path = path or _get_local_database_path("pie")
    images, person_ids = read_matlab_file(path, PIE_FRAME.shape)
    expected_ids = np.repeat(range(1, PIE_PERSON_COUNT + 1), len(PIE_CONDITIONS))
    if not np.array_equal(person_ids, expected_ids):
        raise ValueError(
            f"{path} is not {PIE_FILE_NAME}: expected {len(expected_ids)} images of the people 1 "
            f"to {PIE_PERSON_COUNT} in order, got {len(images)} of {len(set(person_ids))} people"
        )
    people = [f"pie{person_id:02}" for person_id in person_ids]
    conditions = PIE_CONDITIONS * PIE_PERSON_COUNT
    return Faces(images, people, conditions, "PIE", PIE_FRAME, front="dark10")


def _read_faces(
    image_files: PathsByLabel, name: str, *, frame: Frame | None, front: str | None
) -> Faces:
    """Decode verified files of equal size, and scale `frame` to that size."""
    people, conditions = np.array(list(image_files)).T
    paths = list(image_files.values())
    first_image = decode_image(paths[0])
    # Filling one array needs half the memory and time of stacking a list.
    image_dtype = np.dtype((first_image.dtype, first_image.shape))
    images = np.fromiter(map(decode_image, paths), image_dtype, count=len(paths))
    if frame is not None:
        frame = frame.resized(first_image.shape)
    return Faces(set_read_only(images), people, conditions, name, frame, front=front)


LOADERS: dict[str, Callable[..., Faces]] = {
    "yale-b": load_yale_b,
    "yale": load_yale,
    "ar": load_ar,
    "pie": load_pie,
    "rendered": render,
}
