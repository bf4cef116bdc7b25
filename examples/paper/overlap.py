"""The share of each bundle's items (B-I) that its users have too (B-U-I) (Figure 4). It fits nothing."""

import numpy as np
import pandas as pd
from lab import Lab, main
from torch_geometric.data import HeteroData

import ebrec_pyg as eb
from ebrec_pyg.experiments import plots


def shares(graph: HeteroData) -> pd.Series:
    """For each bundle that has both items and users."""
    tables = {
        name: frame.drop(columns="time", errors="ignore") for name, frame in eb.data.to_frames(graph).items()
    }
    if missing := {"user_bundle", "user_item", "bundle_item"}.difference(tables):
        raise eb.InputError(f"The overlap needs the tables {', '.join(sorted(missing))}.")
    contents, used = tables["bundle_item"].groupby("bundle")["item"].agg(set), tables["user_item"]
    items_of = used.groupby("user")["item"].agg(set).to_dict()
    users_of = tables["user_bundle"].groupby("bundle")["user"].agg(list)
    # A bundle at a time: the whole B-U-I relation is nearly dense.
    return pd.Series(
        {
            bundle: len(set().union(*(items & items_of.get(user, set()) for user in users_of[bundle])))
            / len(items)
            for bundle, items in contents.items()
            if bundle in users_of
        }
    )


def study(lab: Lab) -> None:
    values = shares(lab.split.train)
    counts, _ = np.histogram(values, bins=np.arange(11) / 10)
    bands = [f"{low}-{low + 10}%" for low in range(0, 100, 10)]
    table = pd.DataFrame({"overlap": bands, "bundles": counts, "share of bundles": counts / counts.sum()})
    figure, (axes,) = plots.panels(1, width=6)
    axes.bar(range(0, 100, 10), table["share of bundles"], width=9.5, align="edge")
    axes.set(xlabel="% of a bundle's items that its users have", ylabel="share of bundles")
    note = f"Of {len(values):,} bundles with items and training users, the median is {values.median():.1%}."
    lab.write("overlap", "Overlap of B-I and B-U-I items", table, figure, note)


if __name__ == "__main__":
    main(study, description=__doc__)
