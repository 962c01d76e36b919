"""Labelled images to a records folder."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from data_prep.labels import LabelledImage, LabelSource
from data_prep.settings import PrepareSettings
from data_prep.splitting import LEFT_OUT, TileBlock, assign_splits
from data_prep.tiling import Layout, choose_tile_size, cut_tiles
from pv_tf.core.concurrency import cores, map_ahead
from pv_tf.core.errors import PvTfError, require
from pv_tf.core.files import write_bytes
from pv_tf.core.outputs import OutputFolder
from pv_tf.geo.reader import SheetReader
from pv_tf.geo.scaling import choose_value_ranges
from pv_tf.geo.stated_crs import check_stated_crs
from pv_tf.imaging.pictures import LABEL_COLOUR, contact_sheet, outlined
from pv_tf.records.manifest import MANIFEST_FILE, SPLITS, Manifest, open_records
from pv_tf.records.schema import decode, encode
from pv_tf.records.shards import ShardWriter

PREVIEW_FILE, WORK_FOLDER = "preview.png", ".shards"
FIXED_NAMES = (MANIFEST_FILE, PREVIEW_FILE, WORK_FOLDER)
PREVIEWS_PER_SPLIT = 12
MOST_THREADS = 8


@dataclass(frozen=True)
class EncodedTile:
    split: str
    record: bytes
    pv_pixels: int
    valid_pixels: int


class RecordsOutput(OutputFolder):
    """Records that are overwritten stay until there are labels to replace them, since labelling can be refused."""

    def replace_job(self, what_changed: str, keep: tuple[str, ...] = ()) -> None:
        super().replace_job(what_changed, tuple(self.owned))


def require_usable_output(settings: PrepareSettings) -> None:
    """Whether it holds the same job is known only once the sources have been read."""
    OutputFolder(settings.output, "prepare", {}, settings.overwrite).require_usable(*FIXED_NAMES)


def write_records(source: LabelSource, settings: PrepareSettings, pv_limits: tuple[float, float] = (0, 1)) -> Manifest:
    """Tiles whose share of PV is outside `pv_limits` are dropped."""
    job = {key: value for key, value in dataclasses.asdict(settings).items() if key not in ("output", "overwrite")}
    output = RecordsOutput(settings.output, "prepare", job | {"inputs": source.identity}, settings.overwrite)
    with output:
        if output.is_complete(*output.owned):
            try:
                records = open_records(output.path)
                records.verify(*SPLITS)
                return records.manifest
            except PvTfError:
                if not settings.overwrite:  # which mends damaged records
                    raise
        images = source.images()
        output.discard(*output.owned)
        output.claim(*FIXED_NAMES)
        try:
            manifest = convert(images, settings, pv_limits, output)
        except BaseException:
            output.abandon()
            raise
        output.discard(WORK_FOLDER)
        output.save(complete=True)
        return manifest


def convert(
    images: Sequence[LabelledImage], settings: PrepareSettings, pv_limits: tuple[float, float], output: OutputFolder
) -> Manifest:
    sheets = [image.sheet for image in images]
    for sheet in sheets:
        same_bands = sheet.band_count == sheets[0].band_count
        require(same_bands, f"{sheet.path} and {sheets[0].path} have different bands; prepare them apart")
    check_stated_crs(sheets, settings.crs)
    value_ranges = choose_value_ranges(sheets, settings.value_range)
    layouts = [Layout.of(image, settings.target_gsd) for image in images]
    size = settings.tile_size or choose_tile_size(layouts)
    blocks = [TileBlock(layout, windows) for layout in layouts for windows in layout.blocks(size)]
    require(blocks, "no imagery lies inside --labelled_area; check its CRS")
    splits, shares = assign_splits(blocks, settings)
    splits_by_block = np.split(splits, np.cumsum([len(block.windows) for block in blocks]))
    reader = SheetReader(value_ranges)

    def encode_block(index: int) -> list[EncodedTile]:
        block, random, encoded = blocks[index], np.random.default_rng([settings.seed, index]), []
        for tile, split in zip(
            cut_tiles(block.layout, block.windows, size, reader), splits_by_block[index], strict=True
        ):
            pv, valid = int(np.count_nonzero(tile.mask)), int(np.count_nonzero(tile.valid))
            if split == LEFT_OUT or not valid or not pv_limits[0] <= pv / valid <= pv_limits[1]:
                continue
            if pv or SPLITS[split] != "train" or random.random() < settings.keep_empty:
                encoded.append(EncodedTile(SPLITS[split], encode(tile), pv, valid))
        return encoded

    (output.path / WORK_FOLDER).mkdir()
    writers = {split: ShardWriter(output.path / WORK_FOLDER, split) for split in SPLITS}
    tally = Tally(settings.seed)
    results = map_ahead(encode_block, range(len(blocks)), min(cores(), MOST_THREADS))
    with tqdm(total=len(splits), unit=" tiles", desc="Preparing", disable=None) as progress:
        for block, tiles in zip(blocks, results, strict=True):
            for tile in tiles:
                writers[tile.split].write(tile.record)
                tally.add(tile)
            progress.update(len(block.windows))
    for split, share in zip(SPLITS, shares, strict=True):
        remedy = "label more ground, lower --tile_size, or give it a share of 0 in --split"
        require(tally.counts[split] or not share, f"the {split} split would be empty; {remedy}")
    require(tally.counts.total(), "every tile is nodata or was dropped; check the imagery and --keep_empty")
    if settings.label_values:
        require(tally.pv_pixels.total(), f"no mask holds {','.join(settings.label_values)}; check --label_values")

    shards = [shard for writer in writers.values() for shard in writer.shards()]
    checksums = {name: checksum for _, name, checksum in shards}
    output.claim(*checksums)
    for path, name, _ in shards:
        path.replace(output.path / name)
    write_bytes(output.path / PREVIEW_FILE, tally.preview())
    gsds = [round(layout.gsd, 4) for layout in layouts if layout.gsd]
    manifest = Manifest(
        tile_size=size,
        bands=sheets[0].band_count,
        gsd_range=[min(gsds), max(gsds)] if gsds else None,
        value_ranges=value_ranges,
        counts={split: tally.counts[split] for split in SPLITS},
        pv_share={split: tally.pv_pixels[split] / max(tally.valid_pixels[split], 1) for split in SPLITS},
        checksums=checksums,
        credit=settings.credit,
    )
    manifest.write(output.path)
    return manifest


class Tally:
    """Counts per split, and a random sample of its tiles that favours those with PV."""

    def __init__(self, seed: int) -> None:
        self.counts: Counter[str] = Counter()
        self.pv_pixels: Counter[str] = Counter()
        self.valid_pixels: Counter[str] = Counter()
        self._random = np.random.default_rng(seed)
        self._samples: dict[str, list[tuple[float, bytes]]] = {split: [] for split in SPLITS}

    def add(self, tile: EncodedTile) -> None:
        self.counts[tile.split] += 1
        self.pv_pixels[tile.split] += tile.pv_pixels
        self.valid_pixels[tile.split] += tile.valid_pixels
        sample = [*self._samples[tile.split], (self._random.random() - bool(tile.pv_pixels), tile.record)]
        self._samples[tile.split] = sorted(sample)[:PREVIEWS_PER_SPLIT]

    def preview(self) -> bytes:
        cells = []
        for split, sample in self._samples.items():
            for tile in (decode(record) for _, record in sample):
                dimmed = np.where(tile.valid[..., None], tile.image, tile.image // 3)
                cells.append((outlined(dimmed, [(tile.mask, LABEL_COLOUR)]), f"{split}: {tile.source}"))
        return contact_sheet(
            cells, "Labels are outlined in cyan. Dimmed ground is unlabelled or nodata, and weighs nothing."
        )
