"""Which columns of a log are its variables, where no graph says so."""

from causal_gym._common import Bools
from causal_gym.errors import DataError, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.graph import MAX_VARIABLES
from causal_gym.tables.column import Column
from causal_gym.tables.covariates import has_many_values
from causal_gym.tables.experiments import as_names
from causal_gym.tables.marks import NO_DOSE
from causal_gym.tables.reader import TableSource, read_table
from causal_gym.tables.regimes import ROW_NAMES
from causal_gym.tables.states import read_domain
from causal_gym.tables.table import alike
from causal_gym.tables.trials import MANY_BLANKS, Layout, regimes_of
from causal_gym.tables.words import fold

LEFT_OUT = "left out, for having just one value, too many values, or many blanks: {}"


def find_variables(source: TableSource, reward: str, layout: Layout) -> tuple[list[str], list[str]]:
    """The variables, and the other columns that the user has said nothing of: names, remarks and measurements."""
    spoken_for = [layout.regime_column, *layout.counting, *as_names(layout.ignore)]
    names = [reward, reward.partition("=")[0].strip()]
    table = read_table(source, [*names, *spoken_for, *as_names(layout.do or ())])
    titles = list(dict.fromkeys(table.spare_titles([layout.regime_column, *layout.counting])))[:MAX_VARIABLES]
    if not titles:
        raise DataError(f"{table.name} has no header. With no graph, the header must name the variables")
    paid = table.column(names[0] if alike(names[0], titles) else names[1])
    paying = (alike(paid.name, titles) or [paid.name])[0]
    was_set = set().union(*regimes_of(table, CausalGraph(titles), paying, layout).targets)
    unspoken = table.spare_titles(spoken_for)
    for name in sorted(was_set.difference(unspoken)):
        raise UsageError(f"some rows set {name}, so it cannot be ignored. To leave it out, remove those rows too")
    has_result = ~paid.missing()
    kept = [name for name in unspoken if name in (paying, *was_set) or _is_discrete(table.column(name), has_result)]
    return kept, [name for name in unspoken if name not in kept]


def _is_discrete(column: Column, has_result: Bools) -> bool:
    """Each blank would cost its row."""
    has_blanks = column.missing(NO_DOSE)[has_result].sum() > MANY_BLANKS * has_result.sum()
    if ROW_NAMES.fullmatch(fold(column.name)) or has_blanks or has_many_values(column):
        return False
    return len(read_domain(column, ()).states) > 1
