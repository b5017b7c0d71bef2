"""The flavours of `BoostingClassifier`, with their settings; and `Flavor`, to build your own."""

from .base import Flavor
from .confidence import Emphasis, Float, Gentle, Logit, Modest, Real
from .information import KL, Entropy, Infomax, JensenShannon
from .losses import AnyBoost, Brown, Margin
from .votes import M1, Active, Discrete, Reweight, Schapire, Weight

_BY_NAME: dict[str, type[Flavor]] = {
    "schapire": Schapire,
    "discrete": Discrete,
    "m1": M1,
    "real": Real,
    "gentle": Gentle,
    "modest": Modest,
    "logit": Logit,
    "anyboost": AnyBoost,
    "margin": Margin,
    "brown": Brown,
    "weight": Weight,
    "float": Float,
    "kl": KL,
    "jensen-shannon": JensenShannon,
    "infomax": Infomax,
    "emphasis": Emphasis,
    "entropy": Entropy,
    "reweight": Reweight,
    "active": Active,
}

__all__ = [
    "KL",
    "M1",
    "Active",
    "AnyBoost",
    "Brown",
    "Discrete",
    "Emphasis",
    "Entropy",
    "Flavor",
    "Float",
    "Gentle",
    "Infomax",
    "JensenShannon",
    "Logit",
    "Margin",
    "Modest",
    "Real",
    "Reweight",
    "Schapire",
    "Weight",
]
