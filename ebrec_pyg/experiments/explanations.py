"""The frame from `explain`, as a networkx graph and as a picture."""

from itertools import pairwise
from typing import Any

import pandas as pd

from ebrec_pyg.data.files import PathLike
from ebrec_pyg.data.schema import target_of
from ebrec_pyg.errors import InputError, need
from ebrec_pyg.experiments import plots

_FOR, _AGAINST = "#2166ac", "#b2182b"
_LONGEST_LABEL = 32


def explanation_graph(explanation: pd.DataFrame) -> Any:
    """A `networkx.DiGraph` from the user, through their own nodes and the reasons, to the target.

    Nodes are `(kind, id)` pairs, and the target is `("recommended", id)`. Each edge has the `contribution`
    that flows along it, so those into the target sum to the score.
    """
    if not {"user", "reason", "via_type", "via", "contribution"} <= set(getattr(explanation, "columns", ())):
        raise InputError("Expected the frame that model.explain returns.")
    graph, target = need("networkx", "plots").DiGraph(), target_of(explanation)
    for row in explanation.to_dict("records"):
        start = [] if pd.isna(row["via_type"]) else [("user", row["user"]), (row["via_type"], row["via"])]
        path = [*start, ("reason", row["reason"]), ("recommended", row[target])]
        for edge in pairwise(path):
            so_far = graph.get_edge_data(*edge, default={"contribution": 0})["contribution"]
            graph.add_edge(*edge, contribution=so_far + row["contribution"])
    return graph


def draw_explanation(explanation: pd.DataFrame, path: PathLike | None = None, carriers: int = 10) -> Any:
    """A matplotlib figure of `explanation_graph`, saved to `path` (.png, .svg or .pdf) if one is given.

    Only the `carriers` weightiest of the user's own nodes are drawn. The reasons show their whole sums.
    """
    graph = explanation_graph(explanation)
    flow = {node: graph.out_degree(node, weight="contribution") for node in graph}
    own = sorted((node for node in graph if node[0] in ("item", "bundle")), key=lambda node: -abs(flow[node]))
    columns = [
        [node for node in graph if node[0] == "user"],
        own[:carriers],
        # Those that the user's nodes carry come first, so that no line crosses the others.
        sorted(
            (node for node in graph if node[0] == "reason"),
            key=lambda node: (graph.in_degree(node) == 0, -flow[node]),
        ),
        [node for node in graph if node[0] == "recommended"],
    ]
    places = {
        node: (x, (len(nodes) - 1) / 2 - y) for x, nodes in enumerate(columns) for y, node in enumerate(nodes)
    }
    figure = plots.figure_class()(figsize=(11, 1 + 0.42 * max(map(len, columns))), layout="constrained")
    axes = figure.subplots()
    drawn = list(graph.subgraph(places).edges(data="contribution"))
    widest = max((abs(value) for *_, value in drawn), default=1) or 1
    for one, other, value in drawn:
        style = {"color": _FOR if value > 0 else _AGAINST, "linewidth": 0.3 + 7 * abs(value) / widest}
        axes.plot(*zip(places[one], places[other], strict=True), **style, alpha=0.5)
    for (kind, name), place in places.items():
        label = plots.literal(str(name)[:_LONGEST_LABEL])
        if kind == "recommended":
            label = f"{target_of(explanation)} {label}\nscore {explanation['contribution'].sum():.2f}"
        else:
            label = f"{label}  {flow[kind, name]:+.2f}" if kind == "reason" else f"{kind} {label}"
        box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": "0.7"}
        axes.text(*place, label, ha="center", va="center", fontsize=9, bbox=box)
    reach = max(map(len, columns)) / 2 or 1
    axes.set(xlim=(-0.4, 3.4), ylim=(-reach, reach))
    axes.set_axis_off()
    if path is not None:
        plots.save(figure, path)
    return figure
