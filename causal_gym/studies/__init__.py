"""Tools for people with their own data. Each is imported on first use, since only `select` needs scikit-learn."""

from typing import TYPE_CHECKING

from causal_gym._lazy import importing_later

if TYPE_CHECKING:
    from causal_gym.studies.selecting.answer import Selection
    from causal_gym.studies.selecting.selection import select
    from causal_gym.studies.suggesting.answer import Suggestion
    from causal_gym.studies.suggesting.suggestion import suggest

__all__ = ["Selection", "Suggestion", "select", "suggest"]

__getattr__, __dir__ = importing_later(
    __name__,
    Selection="selecting.answer",
    select="selecting.selection",
    Suggestion="suggesting.answer",
    suggest="suggesting.suggestion",
)
