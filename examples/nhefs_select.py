"""Which covariates should a new study of quitting smoking and weight gain pay for?

The pilot is the NHEFS table of Hernán and Robins, from the `causaldata` package (`pip install causaldata`).
The graph and the costs are illustrative: they were made up for this example, and are not claims about smoking.
"""

from causaldata import nhefs_complete

from causal_gym.studies import select

GRAPH = """
{age, sex, race, smokeintensity, smokeyrs} -> {qsmk, wt82_71}  # confounders
{wt71, exercise, active} -> wt82_71                            # optional predictors of the outcome
qsmk -> wt82_71
exercise: 0, 1, 2
active: 0, 1, 2
"""
COSTS = {"age": 0, "sex": 0, "race": 0, "smokeintensity": 2, "smokeyrs": 2, "wt71": 1, "exercise": 6, "active": 6}

pilot = nhefs_complete.load_pandas().data
selection = select(pilot, GRAPH, "qsmk", "wt82_71", COSTS, row_cost=40, target_se=0.25)

columns = ["covariates", "cost", "effect", "variance", "cost_variance", "ruled_out", "rows_needed", "cost_needed"]
print(selection.designs[columns].round(2).to_string(index=False))
print("Best:", selection.best, *selection.warnings, sep="\n")
selection.plot("nhefs.png")
