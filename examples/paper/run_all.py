"""Every study of the EBRec paper. Each distinct model is fitted once for each seed.

python examples/paper/run_all.py Youshu results/ --seeds 3
"""

import ablations
import curves
import epoch_time
import generators
import levels
import list_lengths
import main_table
import overlap
import pseudo_items
from lab import main

STUDIES = [overlap, main_table, list_lengths, epoch_time, curves, ablations, levels, pseudo_items, generators]

if __name__ == "__main__":
    main(*(module.study for module in STUDIES), description=__doc__)
