"""What TF Serving needs beside the SavedModel: warm-up requests, configuration and a compose file."""

import cv2
import numpy as np

from pv_tf.bundle import Card
from pv_tf.records.tfrecord import framed
from pv_tf.runtimes.protocol import batch_size_for
from pv_tf.runtimes.serving_messages import MESSAGES, MODEL_NAME, predict_request

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"
MOUNT = f"/models/{MODEL_NAME}"
IMAGE = "tensorflow/serving:2.21.0"


def batch_sizes(card: Card) -> list[int]:
    """Ascending, and ending at the largest, as the server requires."""
    usual = batch_size_for(card.window_size)
    return sorted({1, max(usual // 2, 1), usual, 2 * usual})


def as_png(image: np.ndarray) -> np.ndarray:
    """A batch of one encoded image."""
    return np.array([cv2.imencode(".png", image[..., ::-1])[1].tobytes()], object)


def warmup_requests(card: Card, window: np.ndarray) -> bytes:
    requests = [
        predict_request(MODEL_NAME, "serving_default", "image", np.stack([window] * size)) for size in batch_sizes(card)
    ]
    if card.bands == 3:
        requests.append(predict_request(MODEL_NAME, "encoded", "image_bytes", as_png(window)))
    logs = (MESSAGES["PredictionLog"](predict_log=MESSAGES["PredictLog"](request=request)) for request in requests)
    return b"".join(framed(log.SerializeToString()) for log in logs)


def configuration_files(card: Card) -> dict[str, str]:
    sizes = batch_sizes(card)
    return {
        "models.config": f"""\
model_config_list {{
  config {{ name: "{MODEL_NAME}" base_path: "{MOUNT}" model_platform: "tensorflow" }}
}}
""",
        "batching.config": f"""\
max_batch_size {{ value: {sizes[-1]} }}
batch_timeout_micros {{ value: 2000 }}
max_enqueued_batches {{ value: 64 }}
num_batch_threads {{ value: 2 }}
"""
        + "".join(f"allowed_batch_sizes: {size}\n" for size in sizes),
        "compose.yaml": f"""\
services:
  {MODEL_NAME}:
    image: {IMAGE}
    restart: unless-stopped
    command:
      - --model_config_file={MOUNT}/models.config
      - --enable_batching=true
      - --batching_parameters_file={MOUNT}/batching.config
    # The server has no authentication, so only this machine may reach it.
    ports:
      - "127.0.0.1:8500:8500"
      - "127.0.0.1:8501:8501"
    volumes:
      - ./:{MOUNT}:ro
""",
    }
