"""Edge maps, their displacement, and the hills that smooth them: Eigenhill, §2.3, §3.2 and §3.3.

The paper only cites its λτ generalised edge detector. This one is a reconstruction: it agrees
with eq. (11), but was not checked against the cited source. Lesson 7 teaches all of it.
"""

import cv2
import numpy as np
from scipy.fft import dctn, idctn
from scipy.ndimage import distance_transform_edt, maximum_filter

from dfe_lib._io.image import ImageSource, read_image
from dfe_lib._typing import Array
from dfe_lib._validation import check_choice, check_number
from dfe_lib.data.pixels import EPSILON

__all__ = [
    "edges",
    "hill",
    "hill_filter",
    "matched",
    "mean_square_distance",
    "regularise",
    "spread_edges",
]

DEFAULT_LAMBDA = 1.0
DEFAULT_TAU = 0.5
DEFAULT_THRESHOLD = 0.5
DEFAULT_SPREAD = 1.0

GRADIENT_TOLERANCE = 1e-6  # relative to the largest intensity; smaller gradients are rounding error
MAX_INT16_GRADIENT = 16_000  # twice this still fits in an int16
HILL_RADIUS_IN_LAMBDAS = 16  # eq. (12) is negligible beyond this distance


def regularise(image: Array, lam: float, tau: float = 0.0) -> Array:
    """Compute the f that minimises ∫ (f − d)² + λ[(1 − τ)|∇f|² + τ(∇²f)²] for an image d.

    τ = 0 is the membrane of eq. (11), and τ = 1 a thin plate.

    Parameters
    ----------
    image : ndarray of shape (height, width)
        The data d.
    lam : float
        The smoothing strength λ, at least 0.
    tau : float, default=0.0
        The stiffness τ, in [0, 1].

    Returns
    -------
    ndarray of shape (height, width)
        The smoothed image f.

    Examples
    --------
    >>> import numpy as np
    >>> from dfe_lib.methods.edges import regularise
    >>> regularise(np.array([[0, 4.0, 0]]), lam=1).round(6)
    array([[1., 2., 1.]])
    """
    check_number(lam, "lam", minimum=0, brackets="[)")
    check_number(tau, "tau", minimum=0, maximum=1)
    # On a grid of pixels, −∇² multiplies each DCT coefficient by its eigenvalue k².
    k2_y, k2_x = (2 - 2 * np.cos(np.pi * np.arange(size) / size) for size in image.shape)
    k2 = k2_y[:, None] + k2_x
    coefficients = dctn(image.astype(float))
    return idctn(coefficients / (1 + lam * (1 - tau) * k2 + lam * tau * k2**2))


def edges(
    image: ImageSource,
    lam: float = DEFAULT_LAMBDA,
    tau: float = DEFAULT_TAU,
    threshold: float = DEFAULT_THRESHOLD,
) -> Array:
    """Detect the edges of one image (§3.2).

    An edge starts where the gradient exceeds `threshold` times the image's mean gradient, and is
    followed down to half of that. So the overall brightness does not matter.

    Parameters
    ----------
    image : ndarray, path or file
        A greyscale or colour array, or anything else that `read_image` accepts.
    lam : float, default=1.0
        The smoothing strength; see `regularise`. A larger λ suits a higher resolution.
    tau : float, default=0.5
        The stiffness of the smoothing; see `regularise`.
    threshold : float, default=0.5
        The upper hysteresis threshold, as a multiple of the mean gradient magnitude.

    Returns
    -------
    ndarray of shape (height, width)
        The edge map: 1 on an edge, and 0 elsewhere.

    Examples
    --------
    >>> import numpy as np
    >>> from dfe_lib import edges
    >>> edges(np.tile([0, 0, 0.5, 1, 1], (2, 1)))
    array([[0., 0., 1., 0., 0.],
           [0., 0., 1., 0., 0.]])
    """
    image = read_image(image)
    check_number(threshold, "threshold", minimum=0)
    smoothed = regularise(image, lam, tau)
    gradient = np.array(np.gradient(smoothed))
    magnitude = np.sqrt(gradient[0] ** 2 + gradient[1] ** 2)
    rounding_error = GRADIENT_TOLERANCE * np.abs(smoothed).max() + EPSILON
    high_threshold = max(threshold * magnitude.mean(), rounding_error)

    # Canny does the non-maximum suppression and the hysteresis. OpenCV requires int16 gradients.
    scale = MAX_INT16_GRADIENT / (magnitude.max() + rounding_error)
    gradient_y, gradient_x = np.rint(gradient * scale).astype(np.int16)
    high_threshold = np.clip(high_threshold * scale, 1, 2 * MAX_INT16_GRADIENT)
    low_threshold = high_threshold / 2
    return cv2.Canny(gradient_x, gradient_y, low_threshold, high_threshold, L2gradient=True) / 255


def matched(edge_map: Array, other: Array, mask: int = 7) -> float:
    """Compute the percentage of a map's edge pixels that are near an edge of another map (§2.3).

    Pr(IE|DE) is `matched(detected, ideal)`, and Pr(DE|IE) is `matched(ideal, detected)`.

    Parameters
    ----------
    edge_map, other : ndarray of shape (height, width)
        Edge maps, positive on an edge.
    mask : int, default=7
        The side, in pixels, of the square window that is searched around each edge pixel.

    Returns
    -------
    float
        A percentage, in [0, 100].

    Raises
    ------
    ValueError
        If `edge_map` has no edge pixel.

    Examples
    --------
    >>> import numpy as np
    >>> from dfe_lib.methods.edges import matched
    >>> matched(np.array([[1, 0, 0, 0, 1]]), np.array([[0, 1, 0, 0, 0]]), mask=3)
    50.0
    """
    is_near_other = maximum_filter(other > 0, size=mask)
    return float(100 * is_near_other[_get_edge_mask(edge_map, "edge_map")].mean())


def mean_square_distance(detected: Array, ideal: Array) -> float:
    """Compute the mean square distance (MSD) from a detected edge pixel to an ideal one (§2.3).

    Parameters
    ----------
    detected, ideal : ndarray of shape (height, width)
        Edge maps, positive on an edge. Each detected pixel is paired with the nearest ideal one.

    Returns
    -------
    float
        The MSD, in squared pixels.

    Raises
    ------
    ValueError
        If either map has no edge pixel.

    Examples
    --------
    >>> import numpy as np
    >>> from dfe_lib.methods.edges import mean_square_distance
    >>> mean_square_distance(np.array([[1, 0, 0, 0, 1]]), np.array([[0, 1, 0, 0, 0]]))
    5.0
    """
    distances_to_ideal = distance_transform_edt(~_get_edge_mask(ideal, "ideal"))
    return float(np.mean(distances_to_ideal[_get_edge_mask(detected, "detected")] ** 2))


def _get_edge_mask(edge_map: Array, parameter_name: str) -> Array:
    """Get the boolean mask of the edge pixels, and raise `ValueError` if there are none."""
    if not edge_map.any():
        raise ValueError(
            f"{parameter_name} must contain an edge pixel, got a blank edge map: either its image "
            "is constant, or the detector's threshold is too high"
        )
    return edge_map > 0


def hill_filter(x: float | Array, y: float | Array, lam: float) -> float | Array:
    """Evaluate the filter H of width `lam`: eq. (12) as printed, which calls it R₁.

    Parameters
    ----------
    x, y : float or ndarray
        The offsets from the filter's centre, in pixels. They broadcast.
    lam : float
        The decay length λ, in pixels.

    Returns
    -------
    float or ndarray
        The filter's value at each offset.

    Examples
    --------
    >>> from dfe_lib.methods.edges import hill_filter
    >>> print(hill_filter(0, 0, lam=2))
    0.25
    """
    return np.exp(-(np.abs(x) + np.abs(y)) / lam) / (2 * lam)


def spread_edges(edge_map: Array, lam: float, hill: str = "printed") -> Array:
    """Smooth an edge map into a hill (§3.3).

    "printed" convolves with eq. (12), scaled to sum to 1. "membrane" minimises eq. (11).

    Parameters
    ----------
    edge_map : ndarray of shape (height, width)
        The result of `edges`.
    lam : float
        The λ of the equation, above 0.
    hill : {"printed", "membrane"}, default="printed"
        Which equation to use.

    Returns
    -------
    ndarray of shape (height, width)
        The hill.

    Examples
    --------
    >>> import numpy as np
    >>> from dfe_lib.methods.edges import spread_edges
    >>> ridge = spread_edges(np.array([[0, 0, 1, 0, 0]]), lam=1 / np.log(2))
    >>> (ridge / ridge.max()).round(6)
    array([[0.25, 0.5 , 1.  , 0.5 , 0.25]])
    """
    check_choice(hill, "hill", ("printed", "membrane"))
    check_number(lam, "spread λ", minimum=0, brackets="()")
    if hill == "membrane":
        return regularise(edge_map, lam)
    # H is separable: it is the product of one kernel along x and the same kernel along y.
    radius = min(np.ceil(HILL_RADIUS_IN_LAMBDAS * lam), max(edge_map.shape))
    kernel = np.asarray(hill_filter(np.arange(-radius, radius + 1), 0, lam))
    kernel /= kernel.sum()
    return cv2.sepFilter2D(
        edge_map.astype(float),
        ddepth=-1,
        kernelX=kernel,
        kernelY=kernel,
        borderType=cv2.BORDER_CONSTANT,
    )


def hill(
    image: ImageSource,
    lam: float = DEFAULT_LAMBDA,
    tau: float = DEFAULT_TAU,
    threshold: float = DEFAULT_THRESHOLD,
    spread: float = DEFAULT_SPREAD,
) -> Array:
    """Compute the hill of one image: its smoothed edge map (§3.3).

    Parameters
    ----------
    image : ndarray, path or file
        As for `edges`.
    lam, tau, threshold : float, default=1.0, 0.5 and 0.5
        The parameters of the edge detector; see `edges`.
    spread : float, default=1.0
        The λ of eq. (12), in pixels.

    Returns
    -------
    ndarray of shape (height, width)
        The hill, with values in [0, 1].

    Examples
    --------
    >>> import numpy as np
    >>> from dfe_lib import hill
    >>> hill(np.tile([0, 0, 0.5, 1, 1], (21, 1)))[10].round(2)
    array([0.06, 0.17, 0.46, 0.17, 0.06])
    """
    return spread_edges(edges(image, lam, tau, threshold), spread)
