"""Recommend playlists from three tables of your own, in your own ids and column names."""

from tempfile import TemporaryDirectory

import pandas as pd

import ebrec_pyg as eb

# Use eb.read_table("follows.csv") for files: it keeps ids such as 007 as they are.
follows = pd.DataFrame(
    [
        *[("ann", "cool jazz"), ("ann", "bebop"), ("bo", "bebop"), ("bo", "late night"), ("cy", "cool jazz")],
        *[("di", "garage"), ("di", "grunge"), ("ed", "grunge"), ("ed", "road trip"), ("flo", "garage")],
    ],
    columns=["listener", "playlist"],
)
plays = pd.DataFrame(
    {
        "listener": ["ann", "ann", "bo", "bo", "cy", "cy", "di", "di", "ed", "ed", "flo", "flo"],
        "track": [101, 102, 102, 103, 101, 103, 201, 202, 202, 203, 201, 203],
    }
)
contents = pd.DataFrame(
    {
        "playlist": ["cool jazz", "bebop", "late night", "garage", "grunge", "road trip"],
        "track": [[101, 102], [102, 103], [101, 103], [201, 202], [202, 203], [201, 203]],
    }
).explode("track")

graph = eb.from_frames(
    user_bundle=follows,
    user_item=plays,
    bundle_item=contents,
    columns={"listener": "user", "playlist": "bundle", "track": "item"},
)
model = eb.Blend().fit(graph)
print(model.recommend(["ann", "flo"], k=2))
print(model.explain("ann", "late night").head())

# A new listener and a new playlist, with no retraining.
wider = model.add_bundles(pd.DataFrame({"bundle": "sunday", "item": [101, 103, 104]}))
print(wider.recommend_for(user_item=pd.DataFrame({"user": ["gus"], "item": [101]}), k=3))

with TemporaryDirectory() as folder:
    model.save(folder)
    print(eb.load(folder).recommend(["cy", "a stranger"], k=2, deny=["bebop"], unknown="popular"))
