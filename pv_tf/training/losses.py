"""The losses. Each returns one float32 value per image, which is averaged over the global batch.

A target's channels are mask, edge and validity. Below, every argument is flattened to [images, pixels].
"""

from collections.abc import Callable

from keras import KerasTensor as Tensor
from keras import ops

from pv_tf.training.settings import LossOptions, TrainSettings

Loss = Callable[[Tensor, Tensor], Tensor]
SMALL_ARRAY_PIXELS = 100


def channels(maps: Tensor) -> list[Tensor]:
    maps = ops.reshape(ops.cast(maps, "float32"), (-1, maps.shape[1] * maps.shape[2], maps.shape[3]))
    return ops.unstack(maps, axis=-1)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Zero where nothing has weight."""
    return ops.sum(values * weights, axis=1) / ops.maximum(ops.sum(weights, axis=1), 1.0)


def cross_entropy(label: Tensor, logit: Tensor) -> Tensor:
    return ops.softplus(logit) - label * logit


def dice(label: Tensor, probability: Tensor, valid: Tensor, squared: bool) -> Tensor:
    predicted = ops.square(probability) if squared else probability
    overlap = ops.sum(label * probability * valid, axis=1)
    return 1 - (2 * overlap + 1) / (ops.sum((label + predicted) * valid, axis=1) + 1)


def mask_and_edge_loss(target: Tensor, logits: Tensor) -> Tensor:
    """Jie et al.: BCE + Dice on the mask, and again on the edges if the network has that head."""
    *labels, valid = channels(target)
    return sum(
        weighted_mean(cross_entropy(label, logit), valid) + dice(label, ops.sigmoid(logit), valid, squared=True)
        for label, logit in zip(labels, channels(logits), strict=False)
    )


def landscape_loss(synchronised: bool = False) -> Loss:
    """That loss, with half of the mask's Dice pooled over the batch.

    The Dice of an image without PV is near 1 however large the false alarm, and so hardly has a gradient.
    """

    def loss(target: Tensor, logits: Tensor) -> Tensor:
        label, _, valid = channels(target)
        probability = ops.sigmoid(channels(logits)[0])
        sums = [ops.sum(plane * valid, axis=1) for plane in (label * probability, label + ops.square(probability))]
        means, _ = ops.moments(ops.stack(sums, axis=1), axes=[0], synchronized=synchronised)
        pooled = 1 - (2 * means[0] + 1) / (means[1] + 1)
        return mask_and_edge_loss(target, logits) + (pooled - dice(label, probability, valid, squared=True)) / 2

    return loss


def mistake_loss(options: LossOptions) -> Loss:
    """Cross-entropy over the area that is labelled or found, so that one small array counts as much as a farm.

    Dice has no gradient where a network is sure and wrong, and plain cross-entropy has little for a few pixels.
    """

    def loss(target: Tensor, logits: Tensor) -> Tensor:
        (label, _, valid), logit = channels(target), channels(logits)[0]
        weights = valid * (label * options.miss_weight + (1 - label) * options.alarm_weight)
        area = ops.sum(valid * ops.maximum(label, ops.stop_gradient(ops.sigmoid(logit))), axis=1)
        return ops.sum(weights * cross_entropy(label, logit), axis=1) / (area + SMALL_ARRAY_PIXELS)

    return loss


def balanced_cross_entropy(label: Tensor, logit: Tensor, valid: Tensor, smoothing: float) -> Tensor:
    """WBCE: the mean over PV plus the mean over background. Classes follow the hard label."""
    errors = cross_entropy(label * (1 - smoothing) + smoothing / 2, logit)
    return weighted_mean(errors, label * valid) + weighted_mean(errors, (1 - label) * valid)


def lovasz_softmax(label: Tensor, probability: Tensor, valid: Tensor) -> Tensor:
    """The mean over the classes present. Both classes have the same errors, so one sort serves them."""
    errors, order = ops.top_k(ops.abs(label - probability) * valid, label.shape[1])
    pv, background = (ops.take_along_axis(member * valid, order, axis=1) for member in (label, 1 - label))
    losses, present = [], []
    for own, other in ((pv, background), (background, pv)):
        size = ops.sum(own, axis=1, keepdims=True)
        jaccard = 1 - (size - ops.cumsum(own, axis=1)) / ops.maximum(size + ops.cumsum(other, axis=1), 1.0)
        steps = jaccard - ops.pad(jaccard[:, :-1], [(0, 0), (1, 0)])
        losses.append(ops.sum(errors * ops.stop_gradient(steps), axis=1))
        present.append(ops.minimum(size[:, 0], 1.0))
    return weighted_mean(ops.stack(losses, axis=1), ops.stack(present, axis=1))


def flood(losses: Tensor, level: float, synchronised: bool = False) -> Tensor:
    """Turn the gradient round while the mean over the global batch is below `level`."""
    mean, _ = ops.moments(ops.stop_gradient(losses), axes=[0], synchronized=synchronised)
    return ops.sign(ops.stop_gradient(mean) - level) * (losses - level) + level


def deep_supervision_loss(options: LossOptions, synchronised: bool = False) -> Loss:
    """Lin et al.: WBCE + Dice + Lovasz-Softmax on each head, weighted, summed and flooded."""
    *coarse_weights, last_weight = options.head_weights

    def head_loss(label: Tensor, logit: Tensor, valid: Tensor) -> Tensor:
        probability = ops.sigmoid(logit)
        return (
            options.wbce_weight * balanced_cross_entropy(label, logit, valid, options.label_smoothing)
            + options.dice_weight * dice(label, probability, valid, squared=False)
            + options.lovasz_weight * lovasz_softmax(label, probability, valid)
        )

    def loss(target: Tensor, logits: Tensor) -> Tensor:
        label, _, valid = channels(target)
        last, *coarse = channels(logits)
        total = last_weight * head_loss(label, last, valid)
        for weight, logit in zip(coarse_weights, coarse, strict=False):
            if weight:
                total += weight * head_loss(label, logit, valid)
        flooded = flood(total, options.flooding, synchronised)
        return flooded + ops.stop_gradient(total - flooded)  # the flooded gradient, and the unflooded value to log

    return loss


def loss_for(settings: TrainSettings, synchronised: bool) -> Loss:
    makers: dict[str, Callable[[], Loss]] = {
        "mask_and_edge_loss": lambda: mask_and_edge_loss,
        "landscape_loss": lambda: landscape_loss(synchronised),
        "deep_supervision_loss": lambda: deep_supervision_loss(settings, synchronised),
    }
    own, mistakes = makers[settings.specification.loss](), mistake_loss(settings)
    if not (settings.miss_weight or settings.alarm_weight):
        return own
    return lambda target, logits: own(target, logits) + mistakes(target, logits)
