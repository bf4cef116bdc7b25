"""Graph transforms, usable in any PyG code."""

from ebrec_pyg.transforms.pseudo_items import ItemRanker, PseudoItems

__all__ = ["ItemRanker", "PseudoItems"]
