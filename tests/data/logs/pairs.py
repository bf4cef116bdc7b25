from ebrec_pyg.data import to_frames


def pairs(graph, table):
    """A table as `{"user:target": time}`, in the graph's order. An unknown time is None."""
    frame = to_frames(graph)[table].astype(object)
    return {f"{user}:{target}": time for user, target, time in frame.where(frame.notna(), None).to_numpy()}
