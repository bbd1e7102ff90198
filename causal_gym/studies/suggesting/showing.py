"""What of an answer is worth showing, in the terminal and the figure alike."""

import pandas as pd

WORTH_SHOWING = 0.3  # a link's probability. Under a third, since a sure link may run either way, or be a hidden cause


def clearest(effects: pd.DataFrame, count: int = 20) -> pd.DataFrame:
    """The effects that are largest beside their intervals, in the table's order."""
    sizes = effects["estimate"].abs() / (effects["high"] - effects["low"])
    return effects.loc[sizes.sort_values(ascending=False, kind="stable").index[:count].sort_values()]
