"""What in a numeric reward's rows should make a user wary: an outlier, skewness, or means given as rows."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtr

from causal_gym._common import Floats, distinct_rows
from causal_gym.inference.least_squares import WithinCells
from causal_gym.inference.spreads import ENOUGH_ROWS, WELL_FILLED, Sample
from causal_gym.studies.suggesting.analysis import Analysis
from causal_gym.studies.suggesting.runs import runs_of, settings_of
from causal_gym.tables.rows import Trial

_RARE = 0.001  # the chance that normal noise gives an outlier


def oddities(analysis: Analysis) -> Iterator[str]:
    trial = analysis.trial
    sample = Sample(trial.results.paid)
    if trial.pay is not None or not sample.scale:
        return
    runs = runs_of(trial, sample.values)
    first, cells = distinct_rows(settings_of(trial, trial.results) + 1)
    fit, overall = WithinCells(runs, cells, len(first)), WithinCells.overall(runs)
    # A row that is its candidate's only one can be held only against all the others.
    residuals = np.where(fit.rows[cells] > 1, fit.residuals, overall.residuals)
    # Of two rows in a cell or a block, the one to name is the further from the middle.
    row = int(np.argmax(np.abs(residuals) + 1e-6 * np.abs(sample.values - np.median(sample.values))))
    is_mostly_one_value = not sample.unusual.all()
    judge = fit if fit.rows[cells[row]] > 1 else overall
    if _stands_out(judge, row) and not (is_mostly_one_value and _is_among_the_unusual(sample, row)):
        yield (
            f"row {trial.results.numbers[row]} is an outlier: its {trial.reward} of {trial.results.paid[row]:.6g} adds "
            "more to the spread than all the other rows together. It is counted as it stands, so check that it is right"
        )
    elif is_mostly_one_value or _is_skewed(fit):
        share = runs.weights @ sample.unusual / trial.rows
        rows, is_known = analysis.worth(), analysis.estimates.identified
        is_short = is_known & (rows > 0) & ((rows < ENOUGH_ROWS - 0.5) | (rows * share < WELL_FILLED - 0.5))
        if is_short.any():
            yield (
                f"{trial.reward} {'often has the same value' if is_mostly_one_value else 'is skewed'}, and "
                f"{is_short.sum():,} of {is_known.sum():,} intervals rest on under {ENOUGH_ROWS} rows, or on under "
                f"{WELL_FILLED} that differ from the usual value. They may hold less often than stated"
            )


def looks_averaged(trial: Trial) -> bool:
    """Whether counted rows of a numeric reward seem to be means, which say nothing of the spread."""
    rows = trial.results
    if trial.pay is not None or not (rows.weights > 1).any():
        return False
    blocks = runs_of(trial, rows.paid).blocks
    return len(distinct_rows(np.hstack([rows.values, blocks, rows.regimes.codes[:, None]]))[0]) == len(rows.paid)


def _stands_out(fit: WithinCells, row: int) -> bool:
    """By Student's t against the other rows' spread, with Bonferroni's rule."""
    rows, total = fit.rows[fit.cells[row]], fit.scatters.sum()
    if fit.freedom < 3 or fit.runs.weights[row] > 1:
        return False
    kept = (1 - 1 / rows) * fit.freedom / (fit.rows.sum() - np.count_nonzero(fit.rows))  # of its error, in its residual
    own = min(fit.residuals[row] ** 2 / kept, total)
    score = np.sqrt(own / max((total - own) / (fit.freedom - 1), 1e-12))
    return bool(own > total / 2 and 2 * stdtr(fit.freedom - 1, -score) * fit.rows.sum() < _RARE)


def _is_among_the_unusual(sample: Sample, row: int) -> bool:
    """One of the first few purchases among many zeros is no outlier, unless it dwarfs the other purchases."""
    others: Floats = np.delete(sample.values, row)[np.delete(sample.unusual, row)]
    usual = sample.values[~sample.unusual][0]
    return len(others) < 3 or abs(sample.values[row] - usual) < np.abs(others - usual).sum()


def _is_skewed(fit: WithinCells) -> bool:
    """Each cell is taken in its own spread, since unequal spreads are no skewness."""
    is_told = (fit.rows > 2)[fit.cells] & (fit.scatters > 1e-12)[fit.cells]
    weights = fit.runs.weights[is_told]
    scores = fit.residuals[is_told] / np.sqrt(fit.scatters / fit.rows)[fit.cells[is_told]]
    return bool(abs(weights @ scores**3) > 2 * np.sqrt(6 * weights.sum()))
