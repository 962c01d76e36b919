"""Writing one split's records into shards."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pv_tf.records.tfrecord import framed

SHARD_BYTES = 128 << 20


class ShardWriter:
    """Writes under working names, since a shard's final name holds the number of shards."""

    def __init__(self, folder: Path, split: str) -> None:
        self.folder, self.split = folder, split
        self._digests: list[Any] = []
        self._bytes = SHARD_BYTES

    def write(self, record: bytes) -> None:
        if self._bytes >= SHARD_BYTES:
            self._digests.append(hashlib.sha256())
            self._bytes = 0
        content = framed(record)
        with (self.folder / f"{self.split}-{len(self._digests) - 1}").open("ab" if self._bytes else "wb") as stream:
            stream.write(content)
        self._digests[-1].update(content)
        self._bytes += len(content)

    def shards(self) -> Iterator[tuple[Path, str, str]]:
        """Each shard's working path, final name and SHA-256."""
        for index, digest in enumerate(self._digests):
            name = f"{self.split}-{index:05d}-of-{len(self._digests):05d}.tfrecord"
            yield self.folder / f"{self.split}-{index}", name, digest.hexdigest()
