"""EBRec with no pseudo items, and with those of MFBPR, UltraGCN and LightGCL (Figure 6)."""

from lab import Lab, main

import ebrec_pyg as eb

GENERATORS = ["MFBPR", "UltraGCN", "LightGCL"]


def study(lab: Lab) -> None:
    models = {"no generator": lab.ebrec.with_settings(pseudo_items=0)}
    count = lab.ebrec.pseudo_items or 30  # The paper's, for a model that would use none.
    for name in GENERATORS:
        generator = lab.capped(eb.models.model_class(name)(epochs=20, patience=3))
        models[name] = lab.ebrec.with_settings(generator=generator, pseudo_items=count)
    result = lab.compare(models, baseline="no generator")
    lab.write_scores("generators", "The generator of pseudo items", result, models)


if __name__ == "__main__":
    main(study, description=__doc__)
