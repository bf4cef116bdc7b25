"""EBRec without its B-U-I path (-E), its pseudo items (-C) or its contrast (-CL) (Table 5)."""

from lab import Lab, main

# Youshu, from Du et al. 2023, in the order of METRICS. Their EBRec-E is their CrossCBR.
PUBLISHED = {
    "EBRec-E": (0.2813, 0.1668, 0.3785, 0.1938),
    "EBRec-C": (0.2831, 0.1693, 0.3835, 0.1969),
    "EBRec": (0.2858, 0.1701, 0.3871, 0.1979),
}


def study(lab: Lab) -> None:
    models = {
        "EBRec": lab.ebrec,
        "EBRec-E": lab.ebrec.with_settings(user_path_weight=0),
        "EBRec-C": lab.ebrec.with_settings(pseudo_items=0),
        "EBRec-CL": lab.ebrec.with_settings(contrast_weight=0),
    }
    result = lab.compare(models, baseline="EBRec")
    lab.write_scores("ablations", "EBRec without each of its parts", result, models, PUBLISHED)


if __name__ == "__main__":
    main(study, description=__doc__)
