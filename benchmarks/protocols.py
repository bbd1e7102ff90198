"""Remakes the scores that the package ships, and from them the leaderboard of docs/results.md and the README's plot.

Name protocols or agents to remake only those, or `leaderboard` to run nothing. It needs the sb3 extra, and an editable
install. All of it takes about 40 minutes on two cores.
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np

from causal_gym.bench import run_benchmark
from causal_gym.bench.kinds import KINDS
from causal_gym.bench.naming import short_labels
from causal_gym.bench.reporting.cells import rank_cell
from causal_gym.bench.scoring.plots import with_runs
from causal_gym.bench.scoring.regret import regret_figure
from causal_gym.bench.store import open_store
from causal_gym.bench.stored import StoredAgent, read_scores, write_scores
from causal_gym.envs_registry.protocols import PROTOCOLS

DOCS = Path(__file__).parent.parent / "docs"
GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end of generated -->)", re.DOTALL)
MOST_RUNS = dict.fromkeys(("ppo", "a2c", "dqn"), 20)  # each takes fifty times as long as a run of ts
MOST_ENVS_SHOWN = 4


def scores_of(protocol, agent):
    settings = protocol.settings() | {"runs": min(protocol.runs, MOST_RUNS.get(agent, protocol.runs))}
    with tempfile.TemporaryDirectory() as folder:
        results = run_benchmark(protocol.envs, [agent], **settings, out=folder, bounds=False, figures=False)
        if len(results.failures):
            sys.exit(results.failures["error"].iloc[0])
        score, envs, by_env = results.score, results.settings["envs"], {}
        with open_store(results.folder) as store:
            (entrant,) = store.entrants()
            for env in envs:
                tables = score.summarise(store.outcomes(env["label"], agent), env, protocol.horizon)
                by_env[env["label"]] = tables._replace(curves=score.thinned(tables.curves))
    return StoredAgent.of(entrant, {env["label"]: env["fingerprint"] for env in envs}, by_env)


def remake(name, agents):
    protocol = PROTOCOLS[name]
    kept = {} if set(protocol.agents) <= agents else {each.entrant.label: each for each in read_scores(name)}
    write_scores(name, [scores_of(protocol, each) if each in agents else kept[each] for each in protocol.agents])
    print(f"remade {name}", flush=True)


def stored_results(name):
    with tempfile.TemporaryDirectory() as folder:
        return run_benchmark(protocol=name, out=folder, bounds=False, figures=False)


def rounded(ratio):
    return f"{ratio:.3f}" if 0 < ratio < 0.1 else f"{ratio:.2f}"


def leaderboard(name):
    """Its section of the results page."""
    protocol, results = PROTOCOLS[name], stored_results(name)
    score, summary, ranking = results.score, results.summary, results.aggregate().set_index("agent")
    means, errors = (
        summary.pivot(index="agent", columns="env", values=f"{score.measure}_{each}") for each in ("mean", "se")
    )
    columns = {
        "rank": ranking.apply(rank_cell, axis=1),
        "agent": {agent: f"`{agent}`" + r"\*" * (agent in results.settings["told"]) for agent in ranking.index},
        f"over `{protocol.baseline}`": ranking["ratio"].map(rounded),
        "95% interval": ranking["ratio_low"].map(rounded) + " to " + ranking["ratio_high"].map(rounded),
    }
    if len(protocol.envs) <= MOST_ENVS_SHOWN:
        style = f"{{:{score.shown.style.replace('.4f', '.3f')}}}".format
        for env, heading in short_labels(summary["env"].unique()).items():
            columns[heading.removesuffix(", observations=100")] = means[env].map(style) + " ± " + errors[env].map(style)
    else:
        columns["on its worst environment"] = (means / means.loc[protocol.baseline]).max(axis=1).map(rounded)
    for rate in ranking.columns.intersection(["wrong_rate", "certified_rate"]):
        columns[rate.removesuffix("_rate")] = ranking[rate].map("{:.1%}".format)
    rows = [[column[agent] for column in columns.values()] for agent in ranking.index]
    lines = ["| " + " | ".join(cells) + " |" for cells in (columns, ["---"] * len(columns), *rows)]
    length = f" of {protocol.horizon:,} rounds" if score.name == "regret" else ""
    subject = protocol.description[0].upper() + protocol.description[1:].removesuffix(".")
    about = f"{subject}. Each has {protocol.runs} runs{length}."
    return "\n".join([f"### `{name}`", "", about, "", *lines, ""])


def leaderboards():
    return "\n" + "\n".join(map(leaderboard, PROTOCOLS)) + "\n"


def write_pages():
    page = DOCS / "results.md"
    page.write_text(GENERATED.sub(lambda _: leaderboards(), page.read_text(encoding="utf-8")), encoding="utf-8")
    results = stored_results("tasks")
    curves, defaults = with_runs(results, "regret"), KINDS[results.family].scores[results.score]
    regret_figure(curves[np.isin(curves["agent"], defaults)]).savefig(DOCS / "regret.png", dpi=90)


if __name__ == "__main__":
    asked, stored = set(sys.argv[1:]), {agent for protocol in PROTOCOLS.values() for agent in protocol.agents}
    if unknown := asked - {*PROTOCOLS, *stored, "leaderboard"}:
        sys.exit(f"{', '.join(unknown)} is neither a protocol nor a stored agent")
    for name, protocol in PROTOCOLS.items():
        agents = set(protocol.agents) & (asked & stored or stored)
        if agents and name in (asked & PROTOCOLS.keys() or PROTOCOLS) and "leaderboard" not in asked:
            remake(name, agents)
    write_pages()
