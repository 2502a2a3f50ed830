"""Which system is meant: its methods, and the name that they give it."""

import dataclasses
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

NORMS = ("z", "t", "s", "as")
ENROLLMENT_CONFS = ("map", "mllr", "rsw", "ev", "emllr", "kemllr")
IVECTOR, XVECTOR = "ivector", "xvector"  # any other extractor is a network's file
BACKENDS = ("cosine", "plda")
VECTOR_ADAPTER = "dfa"


def short_name(method: str) -> str:
    """A built-in method's name, or the name of a user's file without its folder and ending."""
    return Path(method).name.removesuffix(".py").removesuffix(".onnx").removesuffix(".dfasv")


@dataclass(frozen=True)
class Design:
    """The choices that make a system. `enroll` and `adapter` may be paths of a user's scripts."""

    enroll: str = "map"
    seconds: float = 0  # of enrollment speech; 0 for all of it
    adapter: str = ""
    negatives: int = 0  # the most that the adapter gets; 0 for J × B
    norm: str = ""
    variant: str = ""
    swept: tuple[str, ...] = ()  # settings of its own, each as FILE.KEY=VALUE
    fixed: tuple[str, ...] = ()  # more such settings, which are no part of its name
    extractor: str = ""  # this and the back end make it an embedding system
    backend: str = ""
    title: str = ""  # the name of a system that is not named by its methods
    members: tuple[str, ...] = ()  # the names of the systems that it fuses
    weights: tuple[float, ...] = ()  # the members' shares; equal if there are none
    by_band: bool = False  # its two members are not averaged, but each serves one band
    bundle: str = ""  # the file of a system that was trained elsewhere
    outside: bool = False  # another tool made its scores

    @property
    def methods(self) -> str:
        """The part of the name that says how speakers are enrolled and adapted."""
        name = short_name(self.enroll)
        if self.extractor:
            name = f"{short_name(self.extractor)}+{self.backend}"
        if self.title:
            name = self.title
        if self.seconds:
            name += f"-{self.seconds:g}s"
        if self.adapter:
            name += f"+{short_name(self.adapter)}"
        if self.negatives:
            name += f"-{self.negatives}neg"
        return name

    @property
    def name(self) -> str:
        name = f"{self.variant}+{self.methods}" if self.variant else self.methods
        if self.norm:
            name += f"+{self.norm}norm"
        return "@".join([name, *self.swept])

    @property
    def settings(self) -> tuple[str, ...]:
        """All its own settings. The last one to name a key wins."""
        return (*self.fixed, *self.swept)

    @property
    def trained_here(self) -> bool:
        """Whether stages 2 to 7 make it, unlike a fusion, a bundle or another tool's scores."""
        return not self.title  # Only those three kinds have a title.

    @property
    def unnormalized(self) -> Design:
        return replace(self, norm="")._without_idle_sweeps()

    @property
    def unadapted(self) -> Design:
        return replace(self, adapter="", negatives=0, norm="")._without_idle_sweeps()

    @property
    def z_normed(self) -> bool:
        return self.norm in ("z", "s", "as")

    @property
    def t_normed(self) -> bool:
        return self.norm in ("t", "s", "as")

    @property
    def extractor_confs(self) -> tuple[str, ...]:
        """The conf files that decide the vector of a recording."""
        if self.extractor == XVECTOR:
            return ()
        return ("ivector",) if self.extractor == IVECTOR else ("network",)

    @property
    def representation_confs(self) -> tuple[str, ...]:
        """The conf files that decide what a recording becomes before any speaker is enrolled."""
        if self.extractor:
            backend = ("plda",) if self.backend == "plda" else ()
            return (*self.extractor_confs, "augment", *backend)
        return ("mfcc", "augment", "ubm", "channel", "select")

    @property
    def enrollment_confs(self) -> tuple[str, ...]:
        if self.extractor:
            return self.representation_confs
        return (*self.representation_confs, *self._confs_of(self.enroll, ENROLLMENT_CONFS))

    @property
    def model_confs(self) -> tuple[str, ...]:
        """The conf files that decide a speaker's finished model."""
        if not self.adapter:
            return self.enrollment_confs
        if self.extractor:
            return (*self.enrollment_confs, "cohort", "feedback")
        own = self._confs_of(self.adapter, ("mve",))
        return (*self.enrollment_confs, "map", "cohort", "dfa", *own)

    @property
    def confs(self) -> tuple[str, ...]:
        """The conf files that decide the scores."""
        return (*self.model_confs, "map", "norm") if self.norm else self.model_confs

    @staticmethod
    def _confs_of(method: str, built_in: tuple[str, ...]) -> tuple[str, ...]:
        """A built-in method reads the conf file of its name. A user's script may read any."""
        if method.endswith(".py"):
            return built_in
        if method not in built_in:
            return ()
        if method in ("map", "mllr", "mve"):
            return (method,)
        return method, "map"  # The other methods learn from the background's MAP models.

    def with_sweeps(self, swept: tuple[str, ...]) -> Design:
        """Settings that this system never reads are left out, so it is made only once."""
        return replace(self, swept=swept)._without_idle_sweeps()

    def _without_idle_sweeps(self) -> Design:
        def read(settings: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(each for each in settings if each.partition(".")[0] in self.confs)

        return replace(self, swept=read(self.swept), fixed=read(self.fixed))

    def record(self) -> dict[str, Any]:
        """The fields that are not at their defaults, as JSON holds them."""
        chosen = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value != field.default:
                chosen[field.name] = list(value) if isinstance(value, tuple) else value
        return chosen

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Design:
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in record.items()
        }
        return cls(**fields)
