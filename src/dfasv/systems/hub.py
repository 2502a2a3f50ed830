"""Files from the Hugging Face Hub, named `hf:OWNER/REPOSITORY/FILE`."""

from pathlib import Path

from dfasv.errors import UserError

PREFIX = "hf:"
PATIENCE = 10  # seconds to wait for the hub's first answer


class HubError(UserError):
    """The hub cannot be reached, or does not give the file."""


def local_path(name: str, anonymous: bool = False) -> Path:
    """The file that `name` stands for. One from the hub is downloaded on first use only.

    The hub is sent the user's token, if they have logged in, unless the request is `anonymous`.
    """
    if not name.startswith(PREFIX):
        return Path(name).expanduser()
    parts = name.removeprefix(PREFIX).split("/")
    if len(parts) < 3 or {"", ".", ".."} & set(parts):
        raise UserError(f"{name}: name a file on the hub as {PREFIX}OWNER/REPOSITORY/FILE")
    repository, file = "/".join(parts[:2]), "/".join(parts[2:])

    import huggingface_hub as hub
    from huggingface_hub import constants

    # The environment variable of this name would come too late if the library is loaded already.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    token = False if anonymous else None
    address = f"{constants.ENDPOINT}/{repository}/resolve/main/{file}"
    try:
        cached = hub.try_to_load_from_cache(repository, file)
        if isinstance(cached, str):
            return Path(cached)
        # A download retries for minutes, so one plain request first shows whether the hub is there.
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, file), token=token, timeout=PATIENCE)
        return Path(hub.hf_hub_download(repository, file, token=token))
    except Exception as error:  # the library passes on the errors of whichever HTTP client it uses
        if isinstance(error, OSError) and error.filename:
            raise HubError(
                f"{name}: could not be stored in {error.filename} ({error.strerror}). Set HF_HOME "
                "to a folder that you can write to, or fetch the file and give its path"
            ) from None
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"the hub answered with status {status}" if status else str(error)
        raise HubError(
            f"{name}: could not be downloaded ({reason}). Check the name and the connection, "
            f"or fetch {address} on another machine and give its path"
        ) from None


def read_network(name: str, anonymous: bool = False) -> bytes:
    try:
        return local_path(name, anonymous).read_bytes()
    except OSError as error:
        raise UserError(
            f"{name}: {error.strerror}; name an ONNX file, or hf:OWNER/REPOSITORY/FILE"
        ) from None
