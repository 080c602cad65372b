"""Two feature maps of a face's local texture, both invariant to the overall brightness.

Illumination multiplies the skin's albedo, and mostly varies slowly across it. In the logarithm it
is a smooth additive term, which filters with no response to constants and ramps remove. Notebook 8
shows both maps.
"""

from functools import cache

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from dfe_lib._typing import Array
from dfe_lib.data.pixels import resize_image

__all__ = ["FILTERS", "SHAPE", "codes", "contrast", "logarithm"]

SHAPE = (96, 84)
LOG_OFFSET = 0.03  # a fraction of the mean intensity; limits the noise gain in near-black pixels

KERNEL_SIZE = 7
# Each filter is a product of two cosines, with this many half periods along (y, x).
DCT_FREQUENCIES = ((2, 0), (1, 1), (0, 2), (2, 1), (1, 2))
DCT_BASIS = np.cos(np.pi * np.outer(range(3), np.arange(KERNEL_SIZE) + 0.5) / KERNEL_SIZE)
FILTERS = np.array([np.outer(DCT_BASIS[y], DCT_BASIS[x]) for y, x in DCT_FREQUENCIES], np.float32)
RESPONSE_THRESHOLD = 1e-3  # responses below this are rounding error on a black or saturated patch

CELL_GRID_SHAPE = (16, 12)
BIN_COUNT = 2 ** len(FILTERS)
CODE_FEATURE_COUNT = CELL_GRID_SHAPE[0] * CELL_GRID_SHAPE[1] * BIN_COUNT
HISTOGRAM_SIGMA = 0.45  # in cells

CONTRAST_SHAPE = (64, 48)
CONTRAST_SIGMA = 1.0  # in pixels of CONTRAST_SHAPE
VARIANCE_OFFSET = 1e-4  # avoids a division by zero in constant regions


def logarithm(images: Array) -> Array:
    """Divide each image by its mean intensity, and take the logarithm.

    Parameters
    ----------
    images : ndarray of shape (n_images, height, width)
        Intensities on any scale. Negative values count as 0.

    Returns
    -------
    ndarray of shape (n_images, height, width)
        The log images, in float32.
    """
    images = np.maximum(images, 0, dtype=np.float32, order="C")
    images /= images.mean(axis=(1, 2), keepdims=True)
    images += LOG_OFFSET
    return np.log(images, out=images)


def codes(logs: Array) -> Array:
    """Compute each pixel's binary code, with one bit for the sign of each filter's response.

    Parameters
    ----------
    logs : ndarray of shape (n_images, height, width)
        The result of `logarithm`.

    Returns
    -------
    ndarray of shape (n_images, height, width)
        Codes from 0 to 31, in uint8. Bit i is set where the response to `FILTERS[i]` is positive.
    """
    image_count, _, width = logs.shape
    margin = KERNEL_SIZE // 2
    # One call filters all images, stacked vertically. The margins keep them independent.
    padded = np.pad(logs, [(0, 0), (margin, margin), (0, 0)], mode="edge")
    stacked = padded.reshape(-1, width)
    stacked_codes = np.zeros(stacked.shape, np.uint8)
    # The filters are separable, and those with the same frequency along x share that pass.
    responses_x = [_apply_filter(stacked, cosine[np.newaxis, :]) for cosine in DCT_BASIS]
    for bit, (frequency_y, frequency_x) in enumerate(DCT_FREQUENCIES):
        response = _apply_filter(responses_x[frequency_x], DCT_BASIS[frequency_y][:, np.newaxis])
        is_positive = response > RESPONSE_THRESHOLD
        stacked_codes |= is_positive.view(np.uint8) * np.uint8(2**bit)
    return stacked_codes.reshape(image_count, -1, width)[:, margin:-margin]


def _apply_filter(image: Array, kernel: Array) -> Array:
    """Correlate an image with a 2-D kernel, repeating its border pixels."""
    return cv2.filter2D(image, ddepth=-1, kernel=kernel, borderType=cv2.BORDER_REPLICATE)


def compute_code_histograms(code_maps: Array) -> Array:
    """Count the codes in each cell, smooth across neighbouring cells, and take the square root.

    Parameters
    ----------
    code_maps : ndarray of shape (n_images, 96, 84)
        The result of `codes`.

    Returns
    -------
    ndarray of shape (n_images, 16, 12, 32)
        For each cell, the square root of each code's smoothed count.
    """
    image_count = len(code_maps)
    row_count, column_count = CELL_GRID_SHAPE
    bin_indices = _get_histogram_offsets(image_count) + code_maps
    counts = np.bincount(bin_indices.ravel(), minlength=image_count * CODE_FEATURE_COUNT)
    histograms = counts.astype(np.float32).reshape(image_count, row_count, -1)
    histograms = make_gaussian_matrix(row_count, HISTOGRAM_SIGMA) @ histograms
    histograms = histograms.reshape(image_count, row_count, column_count, BIN_COUNT)
    histograms = make_gaussian_matrix(column_count, HISTOGRAM_SIGMA) @ histograms
    return np.sqrt(histograms)


def contrast(logs: Array) -> Array:
    """Subtract the local mean from each pixel, and divide by the local standard deviation.

    Parameters
    ----------
    logs : ndarray of shape (n_images, height, width)
        The result of `logarithm`.

    Returns
    -------
    ndarray of shape (n_images, 64, 48)
        The resized images, at unit local contrast.
    """
    height, width = CONTRAST_SHAPE
    resized = np.array([resize_image(image, CONTRAST_SHAPE) for image in logs])
    gaussian_y = make_gaussian_matrix(height, CONTRAST_SIGMA)
    gaussian_x = make_gaussian_matrix(width, CONTRAST_SIGMA).T
    high_pass = resized - gaussian_y @ resized @ gaussian_x
    local_variance = gaussian_y @ high_pass**2 @ gaussian_x
    return high_pass / np.sqrt(local_variance + VARIANCE_OFFSET)


@cache
def _get_histogram_offsets(image_count: int) -> Array:
    """Get, for each pixel, the index of its cell's first bin in the concatenated histograms."""
    height, width = SHAPE
    row_count, column_count = CELL_GRID_SHAPE
    image_index, y, x = np.indices((image_count, height, width))
    cell_row = y * row_count // height
    cell_column = x * column_count // width
    cell_index = (image_index * row_count + cell_row) * column_count + cell_column
    return cell_index * BIN_COUNT


@cache
def make_gaussian_matrix(size: int, sigma: float) -> Array:
    """Make a Gaussian filter's (size, size) matrix, which is faster here than a convolution."""
    return gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, axis=0)
