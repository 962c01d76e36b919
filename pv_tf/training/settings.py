"""The options of `train`. Free of Keras, so that they are checked before TensorFlow starts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pv_tf.core.settings import REQUIRED, option
from pv_tf.inference.bundle import SCREEN_HELP
from pv_tf.models.options import Architecture, NetworkOptions


@dataclass(frozen=True, kw_only=True)
class AugmentationOptions:
    crop_size: int | None = option(None, "Train on crops of this size. Else on the records' tiles.", most=2048)
    focus: float = option(0.0, "The share of crops placed on an array, small and large alike.", least=0, most=1)
    hard_negatives: float = option(
        0.0, "How often a tile with false alarms, or without PV, gives way to a false alarm.", least=0, most=1
    )
    hard_positives: float = option(
        0.0, "How often, at most, a tile with PV gives way to an array that the network misses.", least=0, most=1
    )
    quarter_turns: bool = option(True, "Turn by multiples of 90 degrees. Flips are always on.")
    rotation: float = option(0.0, "The share of crops turned by any angle.", least=0, most=1)
    zoom: float = option(1.0, "Zoom in or out by up to this factor, within --gsd_range.", least=1, most=4)
    brightness: float = option(0.0, "The strength of brightness, contrast and gamma changes.", least=0, most=1)
    colour: float = option(0.0, "The strength of saturation, hue and colour cast changes.", least=0, most=1)
    panel_tint: float = option(0.0, "The share of crops whose panels alone change shade and colour.", least=0, most=1)
    coarsen: float = option(0.0, "The share of crops made to look flown with larger pixels.", least=0, most=1)
    degrade: float = option(0.0, "The share of crops blurred, sharpened, noised or JPEG-compressed.", least=0, most=1)


@dataclass(frozen=True, kw_only=True)
class LossOptions:
    miss_weight: float = option(0.0, "The weight of a further loss on missed arrays, small and large alike.", least=0)
    alarm_weight: float = option(0.0, "The same for false alarms.", least=0)
    wbce_weight: float = option(0.0419, "dsfa_swin: the weight of cross-entropy (the paper's alpha).", least=0)
    dice_weight: float = option(0.6464, "dsfa_swin: the weight of Dice (beta).", least=0)
    lovasz_weight: float = option(0.6866, "dsfa_swin: the weight of Lovasz-Softmax (gamma).", least=0)
    head_weights: tuple[float, ...] = option((0, 0.6626, 0.418, 1, 1), "dsfa_swin: W1 to W5, coarse to fine.", least=0)
    flooding: float = option(0.0528, "dsfa_swin: the loss below which the gradient turns round.", least=0)
    label_smoothing: float = option(0.1, "dsfa_swin: smoothing of the cross-entropy's targets.", least=0, most=1)


@dataclass(frozen=True, kw_only=True)
class TrainSettings(LossOptions, AugmentationOptions, NetworkOptions):
    data: tuple[Path, ...] = option(REQUIRED, "Records folders, separated by commas.")
    output: Path = option(REQUIRED, "The model folder to write.")
    data_weights: tuple[float, ...] = option((), "How often each folder is drawn from. Else by its tiles.", above=0)
    architecture: Architecture | None = option(None, "The network. Else that of --init_from, or effi_unet.")  # type: ignore[assignment]
    init_from: str | None = option(None, "Fine-tune this model folder, or `default`. Its recipe fills in the rest.")
    may_forget: bool = option(False, "With --init_from, do not blend the trained weights with the starting ones.")
    screen: str | None = option(None, f"{SCREEN_HELP} Else that of --init_from.")
    encoder_weights: str = option("imagenet", "`imagenet`, a Hugging Face name, a safetensors file, or `none`.")
    gsd_range: tuple[float, ...] = option((), "FINEST,COARSEST pixel size to train for. Else the records'.", above=0)
    window_size: int | None = option(None, "Pixels a side of the windows when mapping. Else the crop size.", most=2048)
    overlap: int | None = option(
        None, "Pixels that those windows share. Else 32, or a quarter of a small one.", least=1
    )
    epochs: int | None = option(None, "Else until --max_minutes, or 50.", least=1)
    steps_per_epoch: int | None = option(None, "Steps between validations. Else one pass over the pixels.", least=1)
    max_minutes: float | None = option(None, "Fit the whole schedule, and saving the model, into this time.", above=0)
    batch_size: int = option(8, "Crops a step, over all devices together.", least=1)
    optimizer: Literal["adam", "sgd", "muon"] = option("adam", "The optimiser.")
    learning_rate: float = option(1e-3, "The peak rate. With --init_from, 0.3 of that model's unless given.", above=0)
    encoder_rate_share: float = option(1.0, "The encoder learns at this share of the rate.", least=0, most=1)
    frozen_share: float = option(
        0.0, "This share of the encoder's layers, from its input on, does not learn. Steps are faster.", least=0, most=1
    )
    final_rate_share: float = option(0.01, "The cosine falls to this share of the peak rate.", least=0, most=1)
    warmup: float = option(0.03, "The share of the run over which the rate rises from zero.", least=0, most=1)
    restart_epochs: int | None = option(None, "Restart the cosine after this many of --epochs.", least=1)
    momentum: float = option(0.8, "SGD's momentum.", least=0, most=1)
    weight_decay: float = option(0.0, "Decoupled weight decay of the kernels.", least=0)
    averaging: float = option(0.0, "Validate and keep weights averaged over this share of the run.", least=0, most=1)
    keep_last: bool = option(False, "Keep the last epoch whatever its score, as for a screen, which may err freely.")
    precision: Literal["auto", "float32", "mixed_float16", "mixed_bfloat16"] = option(
        "auto", "auto is mixed_float16 on GPUs with tensor cores, and bfloat16 for wide layers on CPUs that have it."
    )
    strategy: Literal["auto", "mirrored", "multi_worker"] = option(
        "auto", "auto is multi_worker if TF_CONFIG lists several workers, and mirrored if there are several GPUs."
    )
    seed: int = option(0, "Fixes the initial weights, the order of tiles and the augmentation.", least=0, most=2**30)
    overwrite: bool = option(False, "Replace a different job in the output folder.")
