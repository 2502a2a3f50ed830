"""Files from the Hugging Face Hub, named `hf:OWNER/REPOSITORY/FILE`."""

import os
from pathlib import Path

from dfasv.errors import UserError

PREFIX = "hf:"
PATIENCE = 10  # seconds to wait for the hub's first answer


class HubError(UserError):
    """The hub cannot be reached, or does not give the file."""


def local_path(name: str) -> Path:
    """The file that `name` stands for. One from the hub is downloaded on first use only."""
    if not name.startswith(PREFIX):
        return Path(name).expanduser()
    parts = name.removeprefix(PREFIX).split("/")
    if len(parts) < 3 or {"", ".", ".."} & set(parts):
        raise UserError(f"{name}: name a file on the hub as {PREFIX}OWNER/REPOSITORY/FILE")
    repository, file = "/".join(parts[:2]), "/".join(parts[2:])

    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # the library reads this when it is imported
    import huggingface_hub as hub

    try:
        cached = hub.try_to_load_from_cache(repository, file)
        if isinstance(cached, str):
            return Path(cached)
        # A download retries for minutes, so one plain request first shows whether the hub is there.
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, file), timeout=PATIENCE)
        return Path(hub.hf_hub_download(repository, file))
    except Exception as error:  # the library passes on the errors of whichever HTTP client it uses
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"the hub answered with status {status}" if status else str(error)
        raise HubError(
            f"{name}: could not be downloaded ({reason}). Check the name and the connection, "
            "or fetch the file on another machine and give its path"
        ) from None


def read_network(name: str) -> bytes:
    try:
        return local_path(name).read_bytes()
    except OSError as error:
        raise UserError(
            f"{name}: {error.strerror}; name an ONNX file, or hf:OWNER/REPOSITORY/FILE"
        ) from None
