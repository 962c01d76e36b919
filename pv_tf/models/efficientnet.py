"""The EfficientNet-B1 encoder: the graph of `keras.applications.EfficientNetB1`, for any number of bands."""

from keras import KerasTensor

from pv_tf.models.inverted_residual import Block, inverted_residual, stem

EPSILON = 1e-3
# kernel, stride, expansion, width, blocks
STAGES = (
    (3, 1, 1, 16, 2),
    (3, 2, 6, 24, 3),
    (5, 2, 6, 40, 3),
    (3, 2, 6, 80, 4),
    (5, 1, 6, 112, 4),
    (5, 2, 6, 192, 5),
    (3, 1, 6, 320, 2),
)
TAPPED_STAGES = (1, 2, 4, 6)
LAST_DROP_RATE = 0.2


def efficientnet_b1(pixels: KerasTensor) -> list[KerasTensor]:
    """Features at strides 2, 4, 8, 16 and 32."""
    features = stem(pixels, 32, "silu", EPSILON)
    levels = [features]
    depth, total = 0, sum(stage[-1] for stage in STAGES)
    for stage, (kernel, stride, expansion, width, count) in enumerate(STAGES):
        for index in range(count):
            inputs = features.shape[-1]
            drop_rate = LAST_DROP_RATE * depth / total
            block = Block(kernel, 1 if index else stride, inputs * expansion, width, "silu", inputs // 4, drop_rate)
            features = inverted_residual(features, block, f"blocks.{stage}.{index}", EPSILON)
            depth += 1
        if stage in TAPPED_STAGES:
            levels.append(features)
    return levels
