"""Run a SavedModel as TF Serving does: through the session-based loader, in a process without pv_tf."""

import sys

import numpy as np
import tensorflow as tf


def load(folder):
    """A function of a signature's name and its inputs."""
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def

    def run(name, **inputs):
        fetches = {key: tensor.name for key, tensor in signatures[name].outputs.items()}
        return session.run(fetches, {signatures[name].inputs[key].name: value for key, value in inputs.items()})

    return run


if __name__ == "__main__":
    folder, source, target = sys.argv[1:]
    np.save(target, load(folder)("serving_default", image=np.load(source))["probability"])
    assert "pv_tf" not in sys.modules
