"""Holding a request to a protocol, so that its runs can be compared with the stored ones."""

from collections.abc import Mapping
from typing import Any

from causal_gym.agents.catalogue import name_of
from causal_gym.bench.request.plan import Plan
from causal_gym.bench.stored import StoredAgent, read_scores
from causal_gym.envs_registry.protocols import PROTOCOLS, Protocol
from causal_gym.errors import DataError, UsageError, unknown


def protocol_for(name: object, asked: Mapping[str, Any], changes_envs: bool) -> Protocol:
    """`asked` has a value or None for each of its settings."""
    if not isinstance(name, str) or name not in PROTOCOLS:
        raise UsageError(f"{unknown('protocol', name, PROTOCOLS)}. `causal-gym list` describes them")
    advice = "To choose your own, run a benchmark with no --protocol, in a folder of its own"
    if changes_envs:
        raise UsageError(f"the protocol {name} fixes the environments and their settings. {advice}")
    for setting, fixed in PROTOCOLS[name].settings().items():
        if asked[setting] not in (None, fixed):
            rule = f"has no {setting}" if fixed is None else f"fixes {setting} at {fixed}"
            raise UsageError(f"the protocol {name} {rule}, and you gave {asked[setting]}. {advice}")
    return PROTOCOLS[name]


def comparable_scores(protocol: str, plan: Plan) -> list[StoredAgent]:
    """A built-in agent that runs here takes the place of its stored scores, and nothing else may."""
    if swept := [column for column in plan.swept if column.startswith("env.")]:
        raise UsageError(f"the protocol {protocol} fixes the environments' settings, so it cannot sweep {swept[0]}")
    stored = read_scores(protocol)
    for record in plan.records:
        if any(agent.fingerprints[record["label"]] != record["fingerprint"] for agent in stored):
            raise DataError(
                f"{record['label']} is not the model here that the stored scores were made on, perhaps because a "
                "library draws other random numbers. Run the baselines yourself, with no --protocol"
            )
    namings = {agent.entrant.label: agent.entrant.naming for agent in stored}
    for player in (applicant.player for applicant in plan.applicants):
        held = namings.get(player.label)
        if held and (name_of(player.agent_class), player.naming.settings) != (held.name, held.settings):
            raise UsageError(f"{player.label} is the label of a stored agent. Give yours another")
    return stored
