"""Learning from a larger model, which sees each augmented crop as the student does."""

from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import ops

from pv_tf.models.blocks import MASK_LOGIT
from pv_tf.training.losses import Loss, channels, cross_entropy, dice, weighted_mean

TEACHER_SHARE = 2 / 3
TEMPERATURE = 2  # PV is rare, so most of what a teacher knows lies in logits far below zero


def with_teacher(loss: Loss) -> Loss:
    """For a target that has the teacher's logit as a fourth channel."""

    def shared(target: Tensor, logits: Tensor) -> Tensor:
        valid, taught = channels(target[..., 2:])
        logit = channels(logits)[0]
        belief = ops.sigmoid(taught / TEMPERATURE)
        divergence = cross_entropy(belief, logit / TEMPERATURE) - cross_entropy(belief, taught / TEMPERATURE)
        imitation = TEMPERATURE**2 * weighted_mean(divergence, valid)
        imitation += dice(ops.sigmoid(taught), ops.sigmoid(logit), valid, squared=True)
        return (1 - TEACHER_SHARE) * loss(target[..., :3], logits) + TEACHER_SHARE * imitation

    return shared


def attach_teacher(student: keras.Model, teacher: keras.Model) -> None:
    """The teacher runs inside the training step, but is no part of the student's weights."""
    mask_logit, own = keras.Model(teacher.input, teacher.get_layer(MASK_LOGIT).output), student.compute_loss

    def compute_loss(x: Tensor, y: Tensor, y_pred: Tensor, *others: Any, **named: Any) -> Tensor:
        taught = ops.stop_gradient(mask_logit(x, training=False))
        return own(x, ops.concatenate([ops.cast(y, "float32"), taught], axis=-1), y_pred, *others, **named)

    student.compute_loss = compute_loss
