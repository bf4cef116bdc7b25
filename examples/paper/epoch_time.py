"""Seconds for an epoch of each model (Table 6)."""

from lab import Lab, main

from ebrec_pyg.experiments import plots


def study(lab: Lab) -> None:
    result = lab.compare(lab.everyone, baseline="CrossCBR")
    # The median leaves out the first epoch's warming up.
    runs = result.history.groupby(["model", "seed"], sort=False).agg(
        epoch_seconds=("seconds", "median"), epochs=("epoch", "size")
    )
    runs = runs.reset_index().merge(result.runs[["model", "seed", "fit_seconds"]])
    table = runs.drop(columns="seed").groupby("model", sort=False).mean().reset_index()
    table["training"] = table["model"].map(result.table["training"])
    note = (
        "Each run's median epoch, without validation, averaged over seeds. "
        "The whole fit includes validation and EBRec's generator."
    )
    figure = plots.dots(runs, ["epoch_seconds", "fit_seconds"], baseline="CrossCBR")
    lab.write("epoch_time", "Time for an epoch", table, figure, note, result)


if __name__ == "__main__":
    main(study, description=__doc__)
