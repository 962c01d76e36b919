"""An open raster that reads upright, retries over a network, and says why it fails."""

import re
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import rasterio
from rasterio.errors import RasterioError
from rasterio.windows import Window

from pv_tf.core.concurrency import interruptibly
from pv_tf.core.errors import one_line
from pv_tf.geo.access import gdal_environment, is_url
from pv_tf.geo.failures import not_fetched, unreadable
from pv_tf.geo.jpeg import HARMLESS_WARNING, decode_jpegs
from pv_tf.geo.orientation import Orientation, orientation_of

RETRY_PAUSES = (0, 0.5, 2)
REFUSED_BY_SERVER = re.compile(r"response.code\D{1,2}40[0-7]")


class RasterFile:
    """Thread-safe. It opens on first use, and has the attributes of rasterio's dataset besides its own."""

    def __init__(self, path: str, check: Callable[[rasterio.DatasetReader], None] | None = None) -> None:
        """`check` is called whenever the file has been opened."""
        self.path, self._check, self._parts = path, check, [path]
        self.orientation: Orientation | None = None
        self._dataset: rasterio.DatasetReader | None = None
        self._is_remote, self._is_strict, self._lock = is_url(path), True, threading.Lock()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.dataset, name)

    @property
    def dataset(self) -> rasterio.DatasetReader:
        return self._dataset or self.call(lambda dataset: dataset)

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.dataset.shape
        return (width, height) if self.orientation and self.orientation.transposes else (height, width)

    @property
    def height(self) -> int:
        return self.shape[0]

    @property
    def width(self) -> int:
        return self.shape[1]

    def read(self, indexes: Any = None, window: Window | None = None, out: np.ndarray | None = None) -> np.ndarray:
        """`out` is memory that may be used for the result."""
        return self._read("read", indexes, window, out)

    def read_masks(self, indexes: Any, window: Window) -> np.ndarray:
        return self._read("read_masks", indexes, window, None)

    def _read(self, method: str, indexes: Any, window: Window | None, out: np.ndarray | None) -> np.ndarray:
        stored_shape = self.dataset.shape
        if self.orientation and window:
            window, out = self.orientation.stored_window(window, *stored_shape), None
        planes = self.call(lambda dataset: getattr(dataset, method)(indexes, window=window, out=out))
        return self.orientation.upright(planes) if self.orientation else planes

    def call[Result](self, action: Callable[[rasterio.DatasetReader], Result]) -> Result:
        """Apply `action` to the dataset, as often as it takes."""
        pauses = list(RETRY_PAUSES)
        while True:
            attempt = partial(self._attempt, action, was_strict := self._is_strict)
            try:
                return interruptibly(attempt) if self._is_remote else attempt()
            except (RasterioError, UnicodeError) as error:
                if self._is_remote:
                    if not pauses or REFUSED_BY_SERVER.search(one_line(error)):
                        raise not_fetched(self.path, error) from None
                    time.sleep(pauses.pop(0))
                elif was_strict and HARMLESS_WARNING.search(one_line(error)):
                    self._allow_warnings()
                else:
                    raise unreadable(self.path, error) from None

    def _allow_warnings(self) -> None:
        try:
            decode_jpegs(self._parts)
        except OSError as error:
            raise unreadable(self.path, error) from None
        self._is_strict = False

    def _attempt[Result](self, action: Callable[[rasterio.DatasetReader], Result], is_strict: bool) -> Result:
        # By default, GDAL pads a damaged JPEG instead of reporting it.
        strictness = {"GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE"} if is_strict else {}
        with self._lock, gdal_environment(**strictness):
            dataset = self._dataset or rasterio.open(self.path)
            try:
                if self._dataset is None:
                    self._adopt(dataset)
                return action(dataset)
            except BaseException:
                self._dataset = None
                dataset.close()  # or GDAL would remember the failure
                raise

    def _adopt(self, dataset: rasterio.DatasetReader) -> None:
        if self._check:
            self._check(dataset)
        if dataset.driver == "VRT":
            self._parts = dataset.files
        self._is_remote |= any(map(is_url, self._parts)) or dataset.driver in ("WMS", "WMTS")
        self.orientation = orientation_of(dataset, self.path)
        self._dataset = dataset
