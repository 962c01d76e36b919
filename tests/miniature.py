"""Smaller networks, since a test's time goes into building their graphs."""

import keras

from pv_tf.models import convnext, efficientnet, swin
from pv_tf.models.blocks import MASK_LOGIT, logit_head, normalise, stack_heads
from pv_tf.models.gated_fusion import gated_fusion
from pv_tf.models.inverted_residual import Block, inverted_residual, stem


def miniature(pixels, _options=None):
    """A few layers of the real networks' kinds, for tests of everything but the networks."""
    shallow = stem(normalise(pixels), 8, "silu", 1e-3)
    deep = inverted_residual(shallow, Block(3, 2, 16, 8, "silu", squeezed=4), "blocks.0", 1e-3)
    fused = gated_fusion(shallow, deep, "gfm")
    return keras.Model(pixels, stack_heads([logit_head(fused, name, 2) for name in (MASK_LOGIT, "second", "third")]))


def shorten_encoders(assign=setattr):
    """The real networks with fewer repeats of their blocks. Every kind of block and every width is still there."""
    assign(swin, "DEPTHS", (2, 1, 1, 2))
    assign(convnext, "DEPTHS", (1, 1, 2))
    assign(efficientnet, "STAGES", [(*stage[:-1], 2 if stage[-1] == 4 else 1) for stage in efficientnet.STAGES])
