"""Bring a graph that was built by hand to the form that the readers give."""

import copy

from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.repeats import is_stored_once, once
from ebrec_pyg.errors import InputError


def checked_graph(graph: HeteroData) -> HeteroData:
    """A shallow copy with each pair once, after the checks that a graph built by hand could fail."""
    if not isinstance(graph, HeteroData):
        raise InputError(
            f"Expected a HeteroData graph, got a {type(graph).__name__}. "
            "Build one with from_frames or read_graph, or pass split.train."
        )
    graph = copy.copy(graph)
    for edge_type in schema.RELATIONS:
        if schema.has_edges(graph, edge_type):
            pairs = schema.edges(graph, edge_type)
            for node_type in edge_type[::2]:
                if node_type not in graph.node_types or graph[node_type].num_nodes is None:
                    raise InputError(f"Set graph[{node_type!r}].num_nodes: it cannot be told from the edges.")
            size = schema.size(graph, edge_type)
            schema.check_positions(pairs, size, edge_type[::2])
            time = schema.times(graph, edge_type) if "time" in graph[edge_type] else None
            if not is_stored_once(edge_type, pairs, size[1], time):
                graph = schema.keep_edges(graph, edge_type, once(graph, edge_type, pairs, time))
    return graph
