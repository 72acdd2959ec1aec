"""Stage 5: the noise models. Each gives the covariance of the scores, which all later stages use."""

from typing import Literal, TypeAlias

from addcomp.errors import AddcompError
from addcomp.noise.automatic import Automatic
from addcomp.noise.autoregressive import AR1
from addcomp.noise.clustered import Clustered
from addcomp.noise.independent import Equal, Unequal
from addcomp.noise.model import NoiseModel
from addcomp.noise.serial import Serial
from addcomp.noise.survey import Survey

__all__ = ["AR1", "Clustered", "Noise", "NoiseModel", "Serial", "Survey", "noise_model"]

Noise: TypeAlias = Literal["auto", "equal", "heteroscedastic"] | NoiseModel

NAMED: dict[str, NoiseModel] = {"auto": Automatic(), "equal": Equal(), "heteroscedastic": Unequal()}


def noise_model(noise: Noise) -> NoiseModel:
    """Return the model that a user's `noise` stands for."""
    if isinstance(noise, NoiseModel):
        return noise
    if isinstance(noise, str) and noise in NAMED:
        return NAMED[noise]
    raise AddcompError(
        f"noise must be {', '.join(map(repr, NAMED))} or a model such as Clustered(...) or AR1(...), "
        f"not {noise!r}."
    )
