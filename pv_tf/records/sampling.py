"""A smaller records folder, drawn at random from a larger one."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pv_tf.records.manifest import SPLITS, Records
from pv_tf.records.schema import decode
from pv_tf.records.shards import ShardWriter
from pv_tf.records.tfrecord import read_records


def write_sample(records: Records, folder: Path, sizes: Mapping[str, int], seed: int) -> None:
    """A split that `sizes` does not name is left out, and is never read."""
    folder.mkdir(parents=True, exist_ok=True)
    counts, shares, checksums = dict.fromkeys(SPLITS, 0), dict.fromkeys(SPLITS, 0.0), {}
    for split, size in sizes.items():
        chosen = set(np.random.default_rng(seed).permutation(records.manifest.counts[split])[:size].tolist())
        writer, pv, valid = ShardWriter(folder, split), 0, 0
        for index, record in enumerate(record for shard in records.shards(split) for record in read_records(shard)):
            if index in chosen:
                writer.write(record)
                tile = decode(record)
                pv, valid = pv + int(tile.mask.sum()), valid + int(tile.valid.sum())
        counts[split], shares[split] = len(chosen), pv / max(valid, 1)
        for path, name, checksum in writer.shards():
            checksums[name] = checksum
            path.replace(folder / name)
    dataclasses.replace(records.manifest, counts=counts, pv_share=shares, checksums=checksums).write(folder)
