"""A mapping that a frozen problem can hold."""

from typing import Any, NoReturn, TypeVar

_Value = TypeVar("_Value")


class FrozenDict(dict[str, _Value]):
    """A dict that cannot change, so it can be hashed, and still compares and serialises as a dict."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("this mapping is read-only; edit a copy made with dict()")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)
