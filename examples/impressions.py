"""The table of "Incorporating Impressions to Graph-Based Recommenders", with the weighted graph and LightGCN.

python examples/impressions.py LOG [--trials 50] [--lightgcn-trials 4] [--studies FOLDER]

LOG is KuaiRand, MIND or ContentWise as you downloaded it, or a log of your own. Each row is tuned on the
validation pairs, refitted with them, and scored once on the test pairs.
"""

import argparse
from pathlib import Path

import pandas as pd

import ebrec_pyg as eb

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("log")
parser.add_argument("--trials", type=int, default=50, help="for each row of a walk")
parser.add_argument("--lightgcn-trials", type=int, default=4, help="for each row of LightGCN; 0 for no rows")
parser.add_argument("--drop-short", action="store_true", help="drop users with under 3 clicks, as the paper")
parser.add_argument("--studies", type=Path, help="a folder for the trials, from which a second run resumes")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

split = eb.leave_last_out(eb.read_graph(options.log), drop_short=options.drop_short)
rows = {("Popularity", "-"): eb.evaluate(eb.Popularity().fit(split.train_valid), split.test)}
budgets = options.trials, options.trials, options.lightgcn_trials
for model, trials in zip((eb.P3alpha(), eb.RP3beta(), eb.LightGCN(patience=5)), budgets, strict=True):
    name = type(model).__name__
    for graph in ("traditional", "up", "dg", "weighted") if trials else ():
        study = options.studies and options.studies / f"{name}-{graph}.json"
        found = eb.tune(
            model,
            split,
            graphs=graph,
            trials=trials,
            random_trials=trials // 3,
            study=study,
            seed=options.seed,
        )
        print(f"{name}: validation NDCG@20 {found.score:.4f} with {found.settings}", flush=True)
        rows[name, graph] = eb.evaluate(found.model, split.test)

table = pd.DataFrame(rows).T
print(table.round(4).to_string())
