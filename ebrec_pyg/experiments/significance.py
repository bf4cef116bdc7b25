"""Whether a difference between two models is more than the luck of which users were tested."""

import numpy as np
import pandas as pd


def paired_p(ours: pd.Series, theirs: pd.Series) -> float:
    """The two-sided p-value of a paired t-test on values indexed by user. NaN for a single user."""
    from scipy import stats  # Slow to import, and `evaluate` and `tune` load this package too.

    differences = (ours - theirs).to_numpy()
    if len(differences) < 2:
        return np.nan
    if np.ptp(differences) < 1e-12:  # The statistic would divide by zero, or by rounding noise.
        return float(abs(differences[0]) < 1e-12)
    return float(stats.ttest_1samp(differences, 0).pvalue)


def holm(p: pd.Series) -> pd.Series:
    """Holm's adjustment: below 0.05, the chance of any false finding among these tests is at most 5%."""
    rising = p.dropna().sort_values()
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def against(values: pd.DataFrame, baseline: str) -> pd.Series:
    """Adjusted p-values for `[users, models]` values. The baseline's own is NaN."""
    others = values.drop(columns=baseline)
    raw = pd.Series(
        {name: paired_p(column, values[baseline]) for name, column in others.items()}, dtype=float
    )
    return holm(raw).reindex(values.columns)
