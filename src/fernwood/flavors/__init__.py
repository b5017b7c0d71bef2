"""The flavours of `BoostingClassifier`, with their settings; and `Flavor`, to build your own.

`BY_NAME` maps each name that `flavor=` takes to its class. Below, `y` is a row's side, -1 or 1,
its score is the ensemble's sum so far, and its margin is `y * score`. A weak learner parts the rows
into cells, such as a tree's leaves.
"""

from collections.abc import Mapping
from types import MappingProxyType

from .base import Flavor
from .confidence import Emphasis, Float, Gentle, Logit, Modest, Real
from .information import KL, Entropy, Infomax, JensenShannon
from .losses import AnyBoost, Brown, Margin
from .votes import M1, Active, Discrete, Reweight, Schapire, Weight

BY_NAME: Mapping[str, type[Flavor]] = MappingProxyType(
    {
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
)

__all__ = [
    "BY_NAME",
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
