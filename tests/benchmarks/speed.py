"""Compare run times with reference implementations, on the same inputs. Writes `speed*.csv`."""

import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import dlib
import numpy as np
from PIL import Image

import dfe_lib as dfe
from dfe_lib.data.frames import TIGHT
from dfe_lib.data.pixels import resample
from dfe_lib.data.render import DEFAULT_LIGHT_DIRECTIONS, render
from dfe_lib.databases._named import list_yale_files
from dfe_lib.experiments.protocols import random_draws
from dfe_lib.methods import baselines
from tests.benchmarks.peers import LBPH, Dlib, Eigenfaces, convert_to_uint8, load_dlib_models
from tests.benchmarks.plain_table2 import plain_table2
from tests.benchmarks.sface import SFace
from tests.benchmarks.timing import (
    KILOBYTES_PER_GIGABYTE,
    Timing,
    measure_seconds,
    set_thread_count,
    write_timings,
)

SMALL_FRAME = TIGHT.resized((32, 32))
EMBEDDING_SIZE = 128
NORMALISATIONS = (
    baselines.equalise,
    baselines.retinex,
    baselines.self_quotient,
    baselines.log_dct,
    baselines.tan_triggs,
    baselines.weber_face,
    baselines.gradient_face,
)
SIZES_BY_MEGAPIXELS = {12: (4032, 3024), 50: (8160, 6144)}  # (width, height)
SAVE_OPTIONS = {"jpg": {"quality": 90}, "heic": {"quality": 50, "tile_size": 512}}


def measure_once(function, *args, **kwargs):
    return measure_seconds(partial(function, *args, **kwargs), repeat_count=1)


def call_for_each(function, items):
    for item in items:
        function(item)


def format_peak_memory():
    peak_kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{peak_kilobytes / KILOBYTES_PER_GIGABYTE:.1f} GB"


def extract_pixels(images):
    return resample(images, SMALL_FRAME.shape).reshape(len(images), -1)


def time_table2(person_count, thread_count, draws=100):
    set_thread_count(thread_count)
    canonical = render(range(50), frame=SMALL_FRAME)
    test_faces = render(range(50, 50 + person_count), frame=SMALL_FRAME)
    seconds = measure_once(dfe.table2, canonical, test_faces, draws, n_prime=8)
    threads = "1 thread" if thread_count == 1 else f"{thread_count} threads"
    job = f"Table 2, {person_count} people, {draws} draws, {threads} ({format_peak_memory()})"
    if draws < 100:
        return [Timing(job, seconds)]
    # The reference fits the canonical spaces and decomposes the probes outside its timing.
    score_draw = plain_table2(canonical, test_faces.images)
    enrolled_images = [
        test_faces.images[random_draws(test_faces, k=k, draws=1).enrolled.reshape(-1, k)]
        for k in range(1, 6)
    ]
    reference_name = "the plain equations, extrapolated from one draw for each K"
    reference_seconds = draws * measure_once(call_for_each, score_draw, enrolled_images)
    return [Timing(job, seconds, reference_name, reference_seconds)]


def time_evaluate():
    set_thread_count(2)
    canonical, test_faces = dfe.load("yale-b").halves()
    models = [
        dfe.DecomposedEigenface(canonical),
        dfe.DecomposedTexture(canonical),
        dfe.DecomposedFeatures(canonical, extract_pixels),
        dfe.Eigenface(),
        dfe.Eigenedge(),
        dfe.Eigenhill(),
    ]
    timings = []
    for model in models:
        dfe.evaluate(model, test_faces.subset(1), draws=1)  # caches the fit to the canonical set
        job = f"evaluate, 100 draws on Yale B's 19 people, 2 threads: {type(model).__name__}"
        timings.append(Timing(job, measure_once(dfe.evaluate, model, test_faces)))
    outcome = dfe.evaluate(models[0], test_faces)
    curve_seconds = measure_once(lambda: (outcome.cmc(), outcome.roc()))
    return [*timings, Timing("Its CMC, ROC and EER", curve_seconds)]


def time_baselines():
    _, test_faces = dfe.load("yale-b").halves()
    models = {normalise.__name__: dfe.PlainFeatures(normalise) for normalise in NORMALISATIONS}
    models |= {"Fisherface": dfe.Fisherface(), "LinearSubspace": dfe.LinearSubspace()}
    timings = []
    for name, model in models.items():
        for height, width in [(32, 32), (192, 168)]:
            faces = test_faces.resized((height, width))
            seconds = measure_once(dfe.evaluate, model, faces, k=2, draws=10)
            timings.append(Timing(f"{name}, {height}×{width}", seconds))
    return timings


def time_image_functions():
    canonical, test_faces = dfe.load("yale-b").halves()
    decomposition = dfe.Decomposition(canonical).fit()
    functions = {
        "split": decomposition.split,
        "relight": partial(decomposition.relight, light=canonical.lights[0]),
        "hill": dfe.hill,
    }
    timings = []
    for height, width in [(192, 168), (2400, 2100)]:
        image = test_faces[:1].resized((height, width)).images[0]
        for name, function in functions.items():
            seconds = measure_seconds(partial(function, image))
            timings.append(Timing(f"{name}, one image of {height}×{width}", seconds))
    return timings


def time_start_up():
    set_thread_count(2)
    faces = dfe.load("yale-b")
    return [
        Timing("Loading Yale B", measure_seconds(lambda: dfe.load("yale-b"))),
        Timing("Gallery(Yale B), learning once, 2 threads", measure_once(dfe.Gallery, faces)),
    ]


def time_predict():
    canonical = render(range(50))
    faces = render(range(100, 1100), DEFAULT_LIGHT_DIRECTIONS[14:16])  # two images of each person
    eigenface_peers = [Eigenfaces(canonical, faces, shape=(32, 32))]
    texture_peers = [
        LBPH(canonical, faces, shape=(96, 84), radius=1),
        Dlib(canonical, faces, shape=None, tone=1, level=0),
        SFace(),
    ]
    timings = []
    for name, model, shape, peers in [
        ("C3", dfe.DecomposedEigenface(canonical), (32, 32), eigenface_peers),
        ("DecomposedTexture", dfe.DecomposedTexture(canonical), (96, 84), texture_peers),
    ]:
        images = convert_to_uint8(faces.resized(shape).images)
        references, probes = images[0::2], images[1::2]
        for person_count in (50, 1000):
            enrolled = references[:person_count]
            labels = np.arange(person_count)
            model.fit(enrolled, labels)
            seconds = measure_seconds(partial(model.predict, probes), repeat_count=5) / len(probes)
            job = f"{name}, a probe in a batch, {person_count} people"
            for peer in peers:
                peer_seconds = measure_peer_seconds(peer, enrolled, labels, probes)
                timings.append(Timing(job, seconds, peer.name, peer_seconds))
            seconds = measure_seconds(partial(model.predict, probes[:1]), repeat_count=50)
            timings.append(Timing(f"{name}, one probe alone, {person_count} people", seconds))
    return timings


def measure_peer_seconds(peer, enrolled, labels, probes):
    """Measure a peer's time per probe."""
    if isinstance(peer, Dlib | SFace):
        # The time does not depend on the enrolled embeddings' values, so five are repeated.
        embeddings = peer.extract_features(enrolled[:5])
        peer.fit(np.resize(embeddings, (len(labels), EMBEDDING_SIZE)), labels)
        batch = probes[:10]
        return measure_seconds(lambda: peer.predict(peer.extract_features(batch))) / len(batch)
    peer.fit(enrolled, labels)  # OpenCV takes the uint8 images directly
    batch = probes[:100]
    return measure_seconds(lambda: peer.predict(batch), repeat_count=5) / len(batch)


def time_large_predict(model_class, person_count, probe_count):
    model = model_class(render(range(20)))
    faces = render(range(100, 200))
    images = convert_to_uint8(faces.resized(model.shape).images)
    enrolled = np.resize(images, (person_count, *images.shape[1:]))
    probes = np.resize(images, (probe_count, *images.shape[1:]))
    model.fit(enrolled, np.arange(person_count))
    seconds = measure_once(model.predict, probes)
    job = f"{model_class.__name__}.predict, {person_count:,} people × {probe_count:,} probes"
    return [Timing(f"{job} ({format_peak_memory()})", seconds)]


def write_large_images(source_path, output_directory):
    """Upscale one image to camera sizes, add noise, and return the files by their description."""
    paths_by_description = {}
    for megapixels, (width, height) in SIZES_BY_MEGAPIXELS.items():
        with Image.open(source_path) as image:
            pixels = np.array(image.convert("RGB").resize((width, height)))
        pixels ^= np.random.default_rng(0).integers(4, size=(height, width, 1), dtype=np.uint8)
        for extension, options in SAVE_OPTIONS.items():
            path = Path(output_directory, f"{megapixels}.{extension}")
            Image.fromarray(pixels).save(path, **options)
            paths_by_description[f"a {megapixels}-megapixel {extension.upper()}"] = [path]
    return paths_by_description


def time_identify_files():
    yale_files = list_yale_files()
    gallery = dfe.Gallery(dfe.load("yale-b"))
    for (person, condition), path in yale_files.items():
        if condition == "normal":
            gallery.enrol(person, path)
    detect_faces = dlib.get_frontal_face_detector()

    def embed_with_dlib(path):
        with Image.open(path) as image:
            image.thumbnail((640, 640))  # the detector would be needlessly slow at full resolution
            pixels = np.array(image.convert("RGB"))
        predict_landmarks, network = load_dlib_models()
        for box in detect_faces(pixels):
            network.compute_face_descriptor(pixels, predict_landmarks(pixels, box))

    reference_name = "dlib's detector, landmarks and network"
    timings = []
    with TemporaryDirectory() as directory:
        paths_by_description = {"a 320×243 GIF": list(yale_files.values())[1::10]}
        paths_by_description |= write_large_images(yale_files["subject03", "happy"], directory)
        for description, paths in paths_by_description.items():
            seconds = measure_seconds(partial(call_for_each, gallery.identify, paths))
            dlib_seconds = measure_seconds(partial(call_for_each, embed_with_dlib, paths))
            job = f"Gallery.identify of an uncropped photo, {description}"
            timings.append(
                Timing(job, seconds / len(paths), reference_name, dlib_seconds / len(paths))
            )
    return timings


def time_gallery():
    gallery = dfe.Gallery(render(range(20)))
    faces = render(range(100, 110))

    def enrol_next_person():
        image = faces.images[len(gallery) % len(faces)]
        gallery.enrol(str(len(gallery)), image, faces.frame.eyes)

    timings = []
    for person_count in (10, 10_000):
        while len(gallery) < person_count:
            enrol_next_person()
        suffix = f"with the eyes given, at {person_count:,} people"
        seconds = measure_seconds(enrol_next_person, repeat_count=20)
        timings.append(Timing(f"Gallery.enrol {suffix}", seconds))
        seconds = measure_seconds(partial(gallery.identify, faces.images[0], faces.frame.eyes))
        timings.append(Timing(f"Gallery.identify {suffix}", seconds))
    return timings


def main():
    jobs = [
        partial(time_table2, person_count=50, thread_count=1),
        partial(time_table2, person_count=50, thread_count=2),
        partial(time_table2, person_count=50, thread_count=2, draws=10),
        partial(time_table2, person_count=200, thread_count=2, draws=10),
        time_evaluate,
        time_predict,
        time_image_functions,
        time_start_up,
        time_identify_files,
        time_gallery,
        partial(time_large_predict, dfe.DecomposedEigenface, 10_000, 10_000),
        partial(time_large_predict, dfe.DecomposedTexture, 10_000, 10_000),
    ]
    # Each job gets a new process, so that its peak memory is measured separately.
    with ProcessPoolExecutor(
        max_workers=1,
        mp_context=get_context("spawn"),
        initializer=set_thread_count,
        initargs=(1,),
        max_tasks_per_child=1,
    ) as pool:
        write_timings("speed", [timing for job in jobs for timing in pool.submit(job).result()])
        write_timings("speed_baselines", pool.submit(time_baselines).result())
