"""ONNX Runtime, set up so that it reports nothing home."""

import os
from typing import Any


def open_session(model: bytes | str, threads: int = 1) -> Any:
    """A session on the processor, from a model's bytes or its path."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # The library reads this when it is imported.
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # On Windows it has a second way to report.
    settings = onnxruntime.SessionOptions()
    # Without this, products of 8-bit integers overflow on x86 processors that lack VNNI.
    settings.add_session_config_entry("session.x64quantprecision", "1")
    settings.intra_op_num_threads = threads
    settings.enable_mem_pattern = False  # It would plan the memory again for each new length.
    settings.log_severity_level = 4  # Errors arrive as exceptions.
    return onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
