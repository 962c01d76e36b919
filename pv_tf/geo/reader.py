"""Windows of a sheet as 8-bit pixels and validity, whatever the file holds."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import rasterio
from rasterio.errors import RasterioError
from rasterio.windows import Window

from pv_tf.geo.sheets import Sheet, gdal_environment, unreadable
from pv_tf.pixels import NEUTRAL_GREY

OPEN_FILES = 16
ValueRanges = Mapping[str, Sequence[float]]


class SheetReader:
    """Thread-safe. Recent files stay open, so that GDAL's cache serves the overlap between windows."""

    def __init__(self, value_ranges: ValueRanges | None = None) -> None:
        self.value_ranges = value_ranges or {}
        self._files: dict[str, tuple[rasterio.DatasetReader, threading.Lock]] = {}
        self._lock = threading.Lock()

    @contextmanager
    def opened(self, path: str) -> Iterator[rasterio.DatasetReader]:
        try:
            with gdal_environment():
                with self._lock:
                    is_open = path in self._files
                    source, in_use = self._files.pop(path) if is_open else (rasterio.open(path), threading.Lock())
                    self._files[path] = source, in_use
                    if len(self._files) > OPEN_FILES:
                        del self._files[next(iter(self._files))]  # closes with its last reference
                with in_use:
                    yield source
        except RasterioError as error:
            raise unreadable(path, error) from None

    def read_raw(self, sheet: Sheet, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Values as stored, [rows, columns, bands], and where they are valid."""
        shape = (window.height, window.width)
        valid = np.ones(shape, bool)
        with self.opened(sheet.path) as source:
            if sheet.has_palette:
                colours = palette_of(source)[source.read(1, window=window)]
                values, valid = np.ascontiguousarray(colours[..., :3]), colours[..., 3] > 0
            else:
                values = np.empty((*shape, len(sheet.bands)), sheet.dtype)
                source.read(sheet.bands, window=window, out=values.transpose(2, 0, 1))
                nodata = [source.nodatavals[band - 1] for band in sheet.bands]
                if None not in nodata:
                    valid = np.logical_or.reduce([values[..., index] != value for index, value in enumerate(nodata)])
            if sheet.alpha_band:
                valid &= source.read(sheet.alpha_band, window=window) > 0
            if sheet.mask_bands:
                valid &= source.read_masks(sheet.mask_bands, window=window).any(axis=0)
        if values.dtype.kind == "f":
            valid &= np.logical_or.reduce([np.isfinite(band) for band in values.transpose(2, 0, 1)])
        return values, valid

    def read(self, sheet: Sheet, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Pixels in 0..255. Nodata turns grey, so that its stored colour cannot change a result."""
        values, valid = self.read_raw(sheet, window)
        pixels = to_bytes(values, *self.value_ranges.get(sheet.dtype, (0, 255)))
        if not valid.all():
            pixels[~valid] = NEUTRAL_GREY
        return pixels, valid


def palette_of(source: rasterio.DatasetReader) -> np.ndarray:
    """RGBA for every value that the band can hold."""
    table = np.zeros((np.iinfo(source.dtypes[0]).max + 1, 4), np.uint8)
    entries = source.colormap(1)
    table[list(entries)] = list(entries.values())
    return table


def to_bytes(values: np.ndarray, low: float, high: float) -> np.ndarray:
    if values.dtype == np.uint8 and (low, high) == (0, 255):
        return values
    pixels = np.empty(values.shape, np.uint8)
    for row in range(0, len(values), 16):  # a few rows at a time stay in the processor's cache
        scaled = np.clip(values[row : row + 16].astype(np.float32), low, high)
        pixels[row : row + 16] = np.fmax((scaled - low) * (255 / (high - low)) + 0.5, 0)
    return pixels
