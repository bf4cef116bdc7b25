"""Graph transforms, usable in any PyG code."""

from ebrec_pyg.transforms.impressions import (
    DirectedImpressions,
    Directions,
    UserProfileImpressions,
    WeightedImpressions,
)
from ebrec_pyg.transforms.pseudo_items import ItemRanker, PseudoItems

__all__ = [
    "DirectedImpressions",
    "Directions",
    "ItemRanker",
    "PseudoItems",
    "UserProfileImpressions",
    "WeightedImpressions",
]
