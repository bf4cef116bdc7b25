"""Every model of the library, for the tests that all must pass."""

import ebrec_pyg as eb

TRAINED = [eb.MFBPR, eb.LightGCN, eb.LightGCL, eb.CrossCBR, eb.EBRec]
TRAINED += [eb.SGL, eb.UltraGCN, eb.DAM, eb.BundleNet, eb.BGCN, eb.MIDGN, eb.MultiCBR, eb.InductiveEBRec]
WEIGHED = [eb.PathRanker, eb.Blend]
UNTRAINED = [eb.Popularity, eb.OverlapLookup, eb.P3alpha, eb.RP3beta]
KINDS = [*UNTRAINED, *TRAINED, *WEIGHED]


def quick(kind):
    settings = {"epochs": 2, "generator": eb.MFBPR(epochs=1)}
    return kind(**{name: value for name, value in settings.items() if name in kind.model_fields})
