"""How a setting is declared. Flags, help and conf keys all come from these fields."""

import dataclasses
import math
from typing import Any, ClassVar, cast


def setting[T](
    default: T,
    meaning: str,
    *,
    least: float = -math.inf,
    most: float = math.inf,
    choices: tuple[str, ...] = (),
) -> T:
    limits = {"meaning": meaning, "least": least, "most": most, "choices": choices}
    return cast(T, dataclasses.field(default=default, metadata=limits))


class Options:
    """Base of the frozen dataclass that holds one algorithm's settings."""

    conf: ClassVar[str]  # read from conf/<conf>.conf
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def conflict(self) -> str | None:
        """Describe values that are each in range but do not fit together."""
        return None
