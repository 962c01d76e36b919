"""Operations on arrays of pixels that training, scoring and mapping must all do alike."""

import cv2
import numpy as np

LEVELS = 254
NODATA = 255
LOWEST_THRESHOLD = 0.01
NEUTRAL_GREY = 116


def resize(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Area-average when shrinking and interpolate when growing, for any number of bands."""
    if image.shape[:2] == (height, width):
        return image
    if image.ndim == 3 and image.shape[2] > 4:
        return np.dstack([resize(image[..., band], height, width) for band in range(image.shape[2])])
    method = cv2.INTER_AREA if height * width < image.shape[0] * image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method).reshape(height, width, *image.shape[2:])


def resize_roughly(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Shrinks in a fifth of the time, with a little aliasing: only whole halvings are averaged."""
    if image.ndim == 3 and image.shape[2] > 4:
        return resize(image, height, width)
    bands = image.shape[2:]
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if image.shape[:2] != (height, width):
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    return image.reshape(height, width, *bands)


def resize_mask(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    if mask.shape == (height, width):
        return mask
    return resize(mask.view(np.uint8) * np.uint8(255), height, width) > 127


def mirrored(image: np.ndarray, top: int, bottom: int, left: int, right: int) -> np.ndarray:
    """Padded with its own mirror image."""
    padded = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_REFLECT)
    return padded.reshape(*padded.shape[:2], *image.shape[2:])


def zoomed(length: int, zoom: float) -> int:
    return max(1, round(length * zoom))


def edge_of(mask: np.ndarray) -> np.ndarray:
    """The 3x3 dilation minus the 3x3 erosion. The array's own border is no edge."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).view(bool)


def quantise(probability: np.ndarray) -> np.ndarray:
    """Probabilities as 0..LEVELS, which leaves 255 to mean nodata."""
    return cv2.convertScaleAbs(probability, alpha=LEVELS)


def above(levels: np.ndarray, threshold: float) -> np.ndarray:
    return (levels > int(threshold * LEVELS)) & (levels != NODATA)
