"""geoai at its fastest setting. Run by versus_geoai.py with the Python of geoai's own environment.

Its network has random weights, which cost the same as trained ones. It writes a mask and no polygons.
"""

import sys
import time
from pathlib import Path

import segmentation_models_pytorch as smp
import torch

HAS_BFLOAT16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()  # elsewhere it is emulated, and slower than float32


class Tuned(torch.nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.network = smp.Unet("efficientnet-b1", encoder_weights=None, classes=classes).to(
            memory_format=torch.channels_last
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16):
            return self.network(images.contiguous(memory_format=torch.channels_last)).float()


def predict(source: str, target: str) -> None:
    from geoai.train import semantic_inference_on_geotiff

    semantic_inference_on_geotiff(
        Tuned(2), source, target, 256, 32, batch_size=4, device=torch.device("cpu"), quiet=True
    )


def train(setting: str) -> None:
    """Print the images a second of smp's B1 UNet at 256 px, by `default` or `tuned`."""
    network = Tuned(1) if setting == "tuned" else smp.Unet("efficientnet-b1", encoder_weights=None)
    optimiser, images = torch.optim.Adam(network.parameters(), fused=setting == "tuned"), torch.rand(8, 3, 256, 256)
    times = []
    for _ in range(7):
        started = time.perf_counter()
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(network(images), images[:, :1].round()).backward()
        optimiser.step()
        times.append(time.perf_counter() - started)
    print(8 * 5 / sum(times[2:]))


if __name__ == "__main__":
    {"predict": predict, "train": train}[sys.argv[1]](*sys.argv[2:])
