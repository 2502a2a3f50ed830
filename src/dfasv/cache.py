"""Keep what is slow to make, and the same for every experiment, in the user's cache folder."""

import os
from collections.abc import Callable
from contextlib import suppress

from platformdirs import user_cache_path
from xxhash import xxh3_64_digest, xxh3_64_hexdigest


def cached_bytes(name: str, made_from: object, make: Callable[[], bytes]) -> bytes:
    """Each file starts with a checksum, so one that is damaged or half written is made again."""
    path = user_cache_path("dfasv") / f"{name}-{xxh3_64_hexdigest(repr(made_from).encode())}"
    with suppress(OSError):
        kept = path.read_bytes()
        if kept[:8] == xxh3_64_digest(kept[8:]):
            return kept[8:]
    content = make()
    with suppress(OSError):  # without a cache, all works but starts slowly
        os.makedirs(path.parent, 0o700, exist_ok=True)
        path.write_bytes(xxh3_64_digest(content) + content)
    return content
