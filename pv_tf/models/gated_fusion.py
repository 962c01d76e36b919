"""The gated fusion module (GFM) of Jie et al. 2020."""

from collections.abc import Sequence

from keras import KerasTensor, layers

from pv_tf.models.blocks import upsample


def gate(features: KerasTensor, name: str) -> KerasTensor:
    return layers.Conv2D(1, 1, activation="sigmoid", name=name)(features)


def gated_fusion(shallow: KerasTensor, deep: KerasTensor, name: str) -> KerasTensor:
    """Let the deeper level fill in where the shallow one is unsure (Eq. 2)."""
    deep = upsample(layers.Conv2D(shallow.shape[-1], 1, name=f"{name}_project")(deep))
    keep, admit = gate(shallow, f"{name}_keep"), gate(deep, f"{name}_admit")
    return (1 + keep) * shallow + (1 - keep) * admit * deep


def fuse_levels(levels: Sequence[KerasTensor]) -> list[KerasTensor]:
    """Fuse each level with the raw level below it; the deepest passes through."""
    fused = [gated_fusion(levels[index], levels[index + 1], f"gfm{index + 1}") for index in range(len(levels) - 1)]
    return [*fused, levels[-1]]
