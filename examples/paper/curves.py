"""Training loss and validation recall by epoch, for EBRec and CrossCBR (Figure 7)."""

from lab import Lab, main

from ebrec_pyg.experiments import plots


def study(lab: Lab) -> None:
    result = lab.compare(lab.rivals, baseline="CrossCBR")
    history = result.history.rename(columns={"recall@20": "validation recall@20"})
    columns = [column for column in ("loss", "validation recall@20") if column in history]
    figure = plots.lines(history, "epoch", columns)
    figure.axes[0].set_yscale("log")  # A softmax loss is many times BPR's.
    table = history.groupby(["model", "epoch"], sort=False)[columns].mean().reset_index()
    note = (
        "Means over the seeds that reached an epoch. The presets' loss is BPR, and our defaults' a softmax."
    )
    lab.write("curves", "Loss and recall by epoch", table, figure, note, result)


if __name__ == "__main__":
    main(study, description=__doc__)
