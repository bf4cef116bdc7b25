"""Every model at 20 and 40, tested against CrossCBR (the paper's Tables 3 and 4)."""

from lab import Lab, main

# Youshu, from Du et al. 2023, in the order of METRICS.
PUBLISHED = {
    "MFBPR": (0.1959, 0.1117, 0.2735, 0.1320),
    "LightGCN": (0.2286, 0.1344, 0.3190, 0.1592),
    "SGL": (0.2568, 0.1527, 0.3537, 0.1790),
    "LightGCL": (0.2710, 0.1556, 0.3693, 0.1827),
    "DAM": (0.2082, 0.1198, 0.2890, 0.1418),
    "BundleNet": (0.1895, 0.1125, 0.2675, 0.1335),
    "BGCN": (0.2347, 0.1345, 0.3248, 0.1593),
    "MIDGN": (0.2682, 0.1527, 0.3712, 0.1808),
    "CrossCBR": (0.2813, 0.1668, 0.3785, 0.1938),
    "EBRec": (0.2858, 0.1701, 0.3871, 0.1979),
}


def study(lab: Lab) -> None:
    result = lab.compare(lab.everyone, baseline="CrossCBR")
    lab.write_scores("main_table", "All models at 20 and 40", result, lab.everyone, PUBLISHED)


if __name__ == "__main__":
    main(study, description=__doc__)
