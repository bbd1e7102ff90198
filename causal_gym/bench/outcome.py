"""What one run leaves behind."""

from dataclasses import dataclass
from typing import Any


def encodable(text: str) -> str:
    """With escapes for what UTF-8 cannot hold, such as the odd bytes of a file's name."""
    return text.encode(errors="backslashreplace").decode()


@dataclass(frozen=True)
class Outcome:
    """A finished run's measurements, or the `error` that ended it."""

    env: str
    agent: str
    run: int
    env_seed: int
    agent_seed: int
    seconds: float
    arrays: dict[str, Any]
    error: str = ""

    def identity(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("env", "agent", "run", "env_seed", "agent_seed")}

    def row(self) -> dict[str, Any]:
        """Its line of `runs.csv`, with every measurement that is a single value."""
        scalars = {name: value.item() for name, value in self.arrays.items() if value.ndim == 0}
        scalars |= {name: encodable(value) for name, value in scalars.items() if isinstance(value, str)}
        own = self.identity() | {"seconds": self.seconds}
        return own | scalars | own
