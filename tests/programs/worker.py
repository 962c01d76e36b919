"""`pv-tf train`, and then this worker's final weights saved to the file named first."""

import sys

import numpy as np

from pv_tf.train import main
from pv_tf.training import run

train_network = run.train_network


def train_and_save(network, plan, devices, state, *rest):
    ending = train_network(network, plan, devices, state, *rest)
    np.save(sys.argv[1], np.concatenate([weight.ravel() for weight in state.weights]))
    return ending


run.train_network = train_and_save
sys.exit(main(sys.argv[2:]))
