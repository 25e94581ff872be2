"""The value of a strategy's field that says "choose for me"."""

from collections.abc import Mapping
from typing import Any

from evosel.strategy.slots import HALVES, make_component


class Auto:
    """Leaves a field of a `Strategy` for its adaptation to fill. The text "auto" means the same.

    Keyword arguments are parameters for whichever component is chosen. For example,
    `Strategy.preset("auto").replace(mutation__rate=0.1)` has `Auto(rate=0.1)` as its mutation.
    """

    def __init__(self, **parameters: Any) -> None:
        self.parameters = {
            key: make_component(key, value) if key in HALVES else value
            for key, value in parameters.items()
        }

    @classmethod
    def read(cls, value: Any) -> Any:
        """Return an `Auto` for "auto" or a dict with that name, and any other value as it is."""
        if isinstance(value, str) and value == "auto":
            return cls()
        if isinstance(value, Mapping) and value.get("name") == "auto":
            return cls(**{key: item for key, item in value.items() if key != "name"})
        return value

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, as scikit-learn expects."""
        return dict(self.parameters)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Auto) and self.parameters == other.parameters

    def __repr__(self) -> str:
        if not self.parameters:
            return "'auto'"
        return f"Auto({', '.join(f'{key}={item!r}' for key, item in self.parameters.items())})"
