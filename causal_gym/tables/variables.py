"""Which columns of a log are its variables, where no graph says so."""

from causal_gym.errors import DataError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.graph import MAX_VARIABLES
from causal_gym.tables.column import Column
from causal_gym.tables.covariates import has_many_values
from causal_gym.tables.experiments import as_names
from causal_gym.tables.marks import NO_DOSE
from causal_gym.tables.reader import TableSource, read_table
from causal_gym.tables.regimes import ROW_NAMES
from causal_gym.tables.table import alike
from causal_gym.tables.trials import Layout, regimes_of
from causal_gym.tables.words import fold


def find_variables(source: TableSource, reward: str, layout: Layout) -> tuple[list[str], list[str]]:
    """The variables, and the other columns that the user has said nothing of: names, remarks and measurements."""
    spoken_for = [layout.regime_column, *layout.counting, *as_names(layout.ignore)]
    names = [reward, reward.partition("=")[0].strip()]
    table = read_table(source, [*names, *spoken_for, *as_names(layout.do or ())])
    titles = list(dict.fromkeys(table.spare_titles(spoken_for)))[:MAX_VARIABLES]
    if not titles:
        raise DataError(f"{table.name} has no header. With no graph, the header must name the variables")
    paying = table.column(names[0] if alike(names[0], titles) else names[1]).name
    paying = alike(paying, titles)[0]
    needed = {paying}.union(*regimes_of(table, CausalGraph(titles), paying, layout).targets)
    kept = [title for title in titles if title in needed or _is_discrete(table.column(title))]
    return kept, [title for title in titles if title not in kept]


def _is_discrete(column: Column) -> bool:
    """One that is mostly blank would cost most of the rows."""
    is_blank = column.missing(NO_DOSE)
    return not (ROW_NAMES.fullmatch(fold(column.name)) or 2 * is_blank.sum() > len(is_blank) or has_many_values(column))
