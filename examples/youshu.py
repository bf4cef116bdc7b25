"""Blend and EBRec beside two baselines on Youshu's published split.

python examples/youshu.py [FOLDER]      without a folder, Youshu is downloaded once
"""

import sys

import pandas as pd

import ebrec_pyg as eb

split = eb.read_split(sys.argv[1]) if len(sys.argv) > 1 else eb.datasets.load("Youshu")

results = {}
for model in (eb.Popularity(), eb.CrossCBR.preset("youshu"), eb.EBRec(), eb.Blend()):
    model.fit(split.train, valid=split.valid, seed=0)
    results[type(model).__name__] = eb.evaluate(model, split.test, k=[20, 40])
print(pd.DataFrame(results).T.round(4))
