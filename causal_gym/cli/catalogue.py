"""`list`."""

from causal_gym._terminal import print_table, show
from causal_gym.envs_registry import DESCRIPTIONS
from causal_gym.envs_registry.protocols import PROTOCOLS
from causal_gym.envs_registry.suites import SUITES


def list_all() -> None:
    """List the environments, the agents and the protocols."""
    from causal_gym.agents.catalogue import AGENTS

    suites = [(name, f"{len(members)} frozen environments, for bench") for name, members in SUITES.items()]
    print_table(["environment", "what it is"], [*DESCRIPTIONS.items(), *suites], text_columns=2)
    show()
    rows = [
        (name, f"{family.replace(' and ', ', ', family.count(' and ') - 1)} bandits", description)
        for name, (_, family, description, _) in AGENTS.items()
    ]
    print_table(["agent", "for", "what it is"], rows, text_columns=3)
    show()
    rows = [(name, protocol.score, protocol.description) for name, protocol in PROTOCOLS.items()]
    print_table(["protocol", "score", "what it is"], rows, text_columns=3)
