"""Results go to standard output, and everything else to standard error."""

import json
import sys
from typing import Any


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def show(report: dict[str, Any], as_json: bool) -> None:
    if as_json:
        plain = json.loads(json.dumps(report), parse_constant=lambda _: None)  # JSON has no NaN
        print(json.dumps(plain, indent=2))
    else:
        print(report)
