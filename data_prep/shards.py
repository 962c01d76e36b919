"""Writing one split's tiles into TFRecord shards."""

from pathlib import Path

import tensorflow as tf

from pv_tf.errors import PvTfError, one_line

SHARD_BYTES = 128 << 20


class ShardWriter:
    """Writes into a work folder, since a shard's name holds the number of shards."""

    def __init__(self, folder: Path, split: str) -> None:
        self.folder, self.split = folder, split
        self.paths: list[Path] = []
        self._writer: tf.io.TFRecordWriter | None = None
        self._bytes = 0

    def write(self, record: bytes) -> None:
        try:
            if self._writer is None:
                self.paths.append(self.folder / f"{self.split}-{len(self.paths)}")
                self._writer, self._bytes = tf.io.TFRecordWriter(str(self.paths[-1])), 0
            self._writer.write(record)
        except tf.errors.OpError as error:
            raise self._failure(error) from None
        self._bytes += len(record)
        if self._bytes >= SHARD_BYTES:
            self.close()

    def close(self) -> None:
        writer, self._writer = self._writer, None
        try:
            if writer is not None:
                writer.close()
        except tf.errors.OpError as error:
            raise self._failure(error) from None

    def final_names(self) -> dict[str, Path]:
        total = len(self.paths)
        return {f"{self.split}-{index:05d}-of-{total:05d}.tfrecord": path for index, path in enumerate(self.paths)}

    def _failure(self, error: Exception) -> PvTfError:
        return PvTfError(f"cannot write to {self.folder.parent} ({one_line(error)}); free some space and run again")
