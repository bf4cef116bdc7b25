"""EBRec with 0 to 50 pseudo items for each user (Figure 5)."""

from lab import VALID, Lab, main, only

from ebrec_pyg.experiments import plots

COUNTS = [0, 5, 10, 20, 30, 40, 50]


def study(lab: Lab) -> None:
    models = {f"K={count}": lab.ebrec.with_settings(pseudo_items=count) for count in COUNTS}
    result = lab.compare(models, baseline="K=0")
    runs = only(result.runs, models)
    runs = runs.assign(K=runs["model"].str.removeprefix("K=").astype(int), model="EBRec")
    figure = plots.lines(runs, "K", [column for column in (VALID, "recall@20", "ndcg@20") if column in runs])
    lab.write_scores("pseudo_items", "The number of pseudo items", result, models, figure=figure)


if __name__ == "__main__":
    main(study, description=__doc__)
