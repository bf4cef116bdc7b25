"""NDCG for lists of 5 to 100 bundles (Figure 3)."""

import pandas as pd
from lab import CUTOFFS, Lab, main, only

from ebrec_pyg.experiments import plots


def study(lab: Lab) -> None:
    result = lab.compare(lab.everyone, baseline="CrossCBR")
    runs = pd.concat(result.runs[["model"]].assign(k=k, ndcg=result.runs[f"ndcg@{k}"]) for k in CUTOFFS)
    table = result.runs.groupby("model", sort=False)[[f"ndcg@{k}" for k in CUTOFFS]].mean()
    # The best models lie too close together to tell apart, so a second panel shows their differences.
    baseline = runs[runs["model"] == "CrossCBR"].groupby("k")["ndcg"].mean()
    runs["ndcg minus CrossCBR's"] = (runs["ndcg"] - runs["k"].map(baseline)).where(
        runs["model"].isin(list(lab.rivals))
    )
    figure = plots.lines(only(runs, lab.everyone), "k", ["ndcg", "ndcg minus CrossCBR's"])
    note = "Test NDCG: the mean over seeds, and in the plot their range."
    lab.write("list_lengths", "NDCG by the length of the list", table.reset_index(), figure, note, result)


if __name__ == "__main__":
    main(study, description=__doc__)
