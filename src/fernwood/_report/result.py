"""What `describe` and `evaluate` return."""

from typing import Any


class Report(dict[str, Any]):
    """A dict of plain values, ready for `json.dumps`, that prints as text for people."""

    def __init__(self, facts: Any = (), text: str = "") -> None:
        super().__init__(facts)
        self._text = text

    def __repr__(self) -> str:
        return self._text
