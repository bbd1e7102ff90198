"""Tables as people save them: pilot data, costs and experiment logs.

`reader` finds a `Table` of typed `Column`s in a file. `states`, `rewards`, `regimes`, `counts` and `covariates` each
interpret one column.
`logs` (for agents), `experiments` (for Replay), `trials` (for suggest) and `pilot` (for select) put those together.
"""
