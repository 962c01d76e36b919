"""The Muon optimiser for convolutions. Keras's own leaves every 4-D kernel to Adam."""

import math

import keras
from keras import KerasTensor as Tensor
from keras import ops

MOMENTUM = 0.95
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.7750, 2.0315), 5
ADAM_STEP_SIZE = 0.2  # the usual RMS of an Adam update, so that one learning rate serves both
NARROWEST = 16


def orthogonalised(matrix: Tensor) -> Tensor:
    """Nearly the same singular vectors, with all singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return ops.transpose(orthogonalised(ops.transpose(matrix)))
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (ops.sqrt(ops.sum(ops.square(matrix))) + 1e-7)
    for _ in range(ITERATIONS):
        gram = ops.matmul(matrix, ops.transpose(matrix))
        matrix = a * matrix + ops.matmul(b * gram + c * ops.matmul(gram, gram), matrix)
    return matrix


class Muon(keras.optimizers.Adam):
    """Orthogonalised momentum for wide kernels, and Adam for stems, heads, depthwise kernels and norms."""

    def update_step(self, gradient: Tensor, variable: keras.Variable, learning_rate: Tensor) -> None:
        shape = tuple(variable.shape)
        if len(shape) < 2 or min(shape[-2:]) < NARROWEST:
            return super().update_step(gradient, variable, learning_rate)
        momentum = self._momentums[self._get_variable_index(variable)]
        updated = MOMENTUM * momentum + gradient
        self.assign(momentum, updated)
        matrix = ops.reshape(gradient + MOMENTUM * updated, (-1, shape[-1]))
        size = learning_rate * ADAM_STEP_SIZE * math.sqrt(max(matrix.shape))
        self.assign_sub(variable, size * ops.reshape(orthogonalised(matrix), shape))
