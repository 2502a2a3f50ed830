"""An utterance that both enrolls a model and tests others is worked on, and stored, only once.

The test set's output takes hard links to the enrollment's archives. They need no room, and each
output stays whole if the other is replaced or deleted.
"""

from pathlib import Path

from dfasv.formats.archives import split_location
from dfasv.formats.datadir import DataDir
from dfasv.formats.files import link_or_copy
from dfasv.formats.tables import read_pairs
from dfasv.pipeline.experiment import Condition, Set
from dfasv.pipeline.output import Output


def _states(of: Set) -> dict[str, str]:
    """Two utterances have the same state if they are the same part of the same file."""
    origins = DataDir(of.data).table("utt2origin")
    return {key: origin.partition(" ")[0] for key, origin in origins.items()}


def enrolled_twins(of: Set, condition: Condition) -> dict[str, str]:
    """For each test that is also an enrollment utterance, its key there."""
    if of.kind != "test" or of.degradation:
        return {}
    enrolled = {state: key for key, state in _states(condition.enroll).items()}
    return {key: enrolled[state] for key, state in _states(of).items() if state in enrolled}


def share(output: Output, donor: Path, kind: str, twins: dict[str, str]) -> dict[str, str]:
    """Give an output the donor's records of these twins. Returns those that the donor had."""
    if not twins or output.inspector.stale(donor):
        return {}
    stamp = output.inspector.require(donor)
    if f"{kind}.scp" not in stamp.outputs or stamp.cleaned or stamp.inherited:
        return {}
    if any(stamp.options.get(name) != values for name, values in output.stamp.options.items()):
        return {}
    locations = read_pairs(donor / f"{kind}.scp")
    offsets: dict[str, dict[str, int]] = {}
    shared = {key: twin for key, twin in twins.items() if twin in locations}
    for key, twin in shared.items():
        path, offset = split_location(locations[twin])
        name = Path(path).name
        offsets.setdefault(name, {})[key] = offset
    for name, own in offsets.items():
        link = name.replace(".", ".shared.", 1)
        link_or_copy(donor / name, output.scratch(link))
        output.add_archive(link, own, stamp.outputs[name][1])
    return shared
