"""What the verifier needs of a place that keeps speakers."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

from dfasv.maths.metrics import CostOptions
from dfasv.verifying.engine import Engine, Voiceprint
from dfasv.verifying.hearing import Heard

MOST_COLLEAGUES = 32


class Roster(ABC):
    @abstractmethod
    def engine(self) -> Engine: ...

    def costs(self) -> CostOptions:
        return CostOptions()

    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def find(self, name: str) -> Voiceprint | None: ...

    def everyone(self) -> dict[str, Voiceprint]:
        return self.voiceprints(self.names())

    def voiceprints(self, names: list[str]) -> dict[str, Voiceprint]:
        found = {name: self.find(name) for name in names}
        return {name: voiceprint for name, voiceprint in found.items() if voiceprint}

    def colleagues(self) -> dict[str, Voiceprint]:
        """Speakers whose scores show how impostors fare here, if it was calibrated elsewhere."""
        return {}

    @abstractmethod
    def has_added(self, name: str) -> bool:
        """Whether this speaker is here to be replaced or forgotten, even if damaged."""

    def check_free(self, name: str) -> None:
        """Refuse a name that means someone else here."""
        return

    @abstractmethod
    def writing(self) -> AbstractContextManager[None]:
        """Hold this to call `store` or `forget`."""

    @abstractmethod
    def store(self, name: str, heard: Heard, gender: str | None, add: bool) -> Voiceprint: ...

    @abstractmethod
    def forget(self, name: str) -> None: ...
