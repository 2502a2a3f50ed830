"""Networks in ONNX: small ones that the tests build, and CAM++ on a few files."""

import hashlib
import os
import subprocess
import sys
import threading
import tracemalloc
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnx
import pytest
import soundfile
import soxr

from dfasv.errors import UserError
from dfasv.maths.fbank import FbankOptions, log_mel
from dfasv.maths.voices import speak
from dfasv.systems.network import Network, NetworkOptions
from helpers import ENVIRONMENT, SHARED, needs_shared
from small_networks import MEAN, SPREAD, small_network

CAMPPLUS = SHARED / "models/campplus.onnx"


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.fixture(scope="module")
def voice():
    """Three seconds at 16 kHz, with enough noise that the network's own floor does not matter."""
    samples = soxr.resample(speak("f1", "f", "one", 3), 8000, 16000)
    return (samples + np.random.default_rng(0).normal(0, 0.02, len(samples))).astype("f4")


@pytest.mark.parametrize(
    ("metadata", "options", "scale", "fbank"),
    [
        ({"normalize_samples": "1"}, {}, 1, {}),
        ({"framework": "3d-speaker", "normalize_samples": "0"}, {}, 32768, {}),
        ({"framework": "wespeaker"}, {}, 32768, {"window_type": "hamming"}),
        (
            {},
            {"sample_range": "16-bit", "window_type": "hamming"},
            32768,
            {"window_type": "hamming"},
        ),
        ({}, {"high_freq": -400}, 1, {"high_freq": 7600}),
        ({"normalize_samples": "0"}, {"sample_range": "unit"}, 1, {}),
    ],
)
def test_metadata_and_settings_decide_the_features(voice, metadata, options, scale, fbank):
    content = small_network(MEAN, feature_normalize_type="", **metadata)
    vector = Network(content, "small", NetworkOptions(skip_pauses=False, **options)).embed(
        voice, 16000
    )
    expected = log_mel(scale * voice, FbankOptions(**fbank)).mean(axis=0)
    np.testing.assert_allclose(vector, expected, atol=3e-3)


def test_the_mean_is_removed_unless_the_metadata_keeps_it(voice):
    assert abs(Network(small_network(MEAN), "small").embed(voice, 16000)).max() < 1e-4


def test_audio_is_taken_to_the_networks_rate_and_keeps_its_high_band():
    tone = np.sin(2 * np.pi * 6000 * np.arange(44100) / 44100) / 10
    wide = Network(small_network(MEAN, feature_normalize_type=""), "wide")
    # The 81 steps from 20 Hz to 8 kHz are of 34.7 mels each, so 6 kHz is near step 72.5.
    assert wide.embed(tone, 44100).argmax() in (71, 72)
    narrow = Network(small_network(MEAN, feature_normalize_type="", sample_rate="8000"), "narrow")
    assert narrow.embed(tone, 44100).max() < wide.embed(tone, 44100).max() - 10


def test_vectors_repeat_at_any_level_and_the_samples_are_left_alone(voice):
    network, before = Network(small_network(SPREAD), "small"), voice.copy()
    vector = network.embed(voice, 16000)
    np.testing.assert_array_equal(voice, before)
    np.testing.assert_array_equal(network.embed(voice, 16000), vector)
    np.testing.assert_allclose(network.embed(voice / 1000, 16000), vector, rtol=1e-4)


@pytest.mark.parametrize("length", [0, 1, 2, 100, 5000])
def test_short_and_silent_audio_gives_finite_vectors(voice, length):
    network = Network(small_network(SPREAD), "small")
    assert np.isfinite(network.embed(voice[:length], 44100)).all()
    np.testing.assert_array_equal(network.embed(np.zeros(length), 8000), np.zeros(80))


def test_pauses_are_left_out_but_for_a_margin():
    tone, pause = np.sin(np.arange(16000, dtype="f4")), np.zeros(32000, "f4")
    features, _ = Network(small_network(MEAN), "small").features(
        np.hstack([pause, tone, pause]), 16000
    )
    assert len(features) == 102 + 2 * 5  # the frames that touch the tone, and the margins


def test_a_long_recording_takes_little_memory_and_its_pauses_are_skipped(voice):
    network, piece = Network(small_network(SPREAD), "small"), np.resize(voice, 40 * 16000)
    hiss = np.random.default_rng(0).normal(0, 1e-4, len(piece)).astype("f4")
    expected, recording = network.embed(piece, 16000), np.concatenate([piece, hiss] * 15)
    tracemalloc.start()
    vector = network.embed(recording, 16000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < recording.nbytes / 4
    np.testing.assert_allclose(vector, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not a whole ONNX model"),
        (b"<html>Not found</html>", "not a whole ONNX model"),
        (small_network(MEAN)[:-20], "not a whole ONNX model"),
        (small_network(MEAN, framework="nemo"), "its framework is nemo"),
        (small_network(MEAN, sample_rate="fast"), "unknown sample_rate"),
        (small_network(MEAN, feature_normalize_type="per_feature"), "conf/network.conf"),
        (small_network("(float[B, N] x) => (float[B, N] y) { y = Relu (x) }"), "its inputs are"),
        (small_network("(float[B, T, 80] x) => (float[B, T, 80] y) { y = Relu (x) }"), "output is"),
    ],
    ids=range(8),
)
def test_a_model_of_another_kind_is_refused(content, words):
    with pytest.raises(UserError, match=f"theirs.onnx: .*{words}"):
        Network(content, "theirs.onnx")


@pytest.mark.parametrize("name", ["absent.onnx", "hf:owner/file.onnx", "hf:a/b/../c.onnx"])
def test_a_wrong_name_is_refused(name):
    with pytest.raises(UserError, match="hf:OWNER/REPOSITORY/FILE"):
        Network.open(name)


@pytest.fixture(scope="module")
def readings():
    files = sorted((SHARED / "librispeech-16k/dev-clean/1272").glob("*/*-000[01].opus"))[:3]
    return [soundfile.read(file, dtype="float32") for file in files]


@needs_shared("models/campplus.onnx")
@needs_shared("librispeech-16k")
def test_the_rewritten_campplus_gives_the_files_own_vectors(readings):
    network = Network.open(str(CAMPPLUS))
    import onnxruntime  # after Network, which turns its telemetry off

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    untouched = onnxruntime.InferenceSession(CAMPPLUS, settings)
    whole = NetworkOptions(final_relu=False)
    linear = Network.open(str(CAMPPLUS), whole)
    integers = Network.open(str(CAMPPLUS), NetworkOptions(precision="int8"))
    for samples, rate in readings:
        expected = untouched.run(None, {"feats": network.features(samples, rate)[0][None]})[0][0]
        np.testing.assert_allclose(network.embed(samples, rate), expected, atol=1e-4)
        before_relu = linear.embed(samples, rate)
        assert before_relu.min() < 0
        np.testing.assert_allclose(np.maximum(before_relu, 0), expected, atol=1e-4)
        assert 0.99 < cosine(integers.embed(samples, rate), expected) < 0.99999


@needs_shared("models/campplus.onnx")
def test_every_mask_of_campplus_is_computed_by_segment():
    from dfasv.systems.network_graph import mask_by_segment

    model = onnx.load(CAMPPLUS)
    mask_by_segment(model)
    kinds = [node.op_type for node in model.graph.node]
    assert kinds.count("Sigmoid") == 52
    assert "AveragePool" not in kinds


@needs_shared("models/campplus.onnx")
def test_an_export_may_list_its_weights_as_inputs(voice):
    model = onnx.load(CAMPPLUS)
    for tensor in model.graph.initializer:
        listed = onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        model.graph.input.append(listed)
    vector = Network(model.SerializeToString(), "listed").embed(voice, 16000)
    np.testing.assert_allclose(vector, Network.open(str(CAMPPLUS)).embed(voice, 16000), atol=1e-5)


def test_the_default_network_is_asked_for_without_a_token_or_telemetry(tmp_path):
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.command, self.headers["Authorization"]))
            self.send_error(404)

        do_GET = do_HEAD

    program = "import huggingface_hub.constants, dfasv.api; dfasv.api.Verifier(model='campplus')"
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {k: v for k, v in ENVIRONMENT.items() if not k.startswith("HF_")} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_TOKEN": "hf_made_up",
        }
        subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
        server.shutdown()
    assert requests == [("HEAD", None)]


def open_in_a_new_process(name, home, **settings):
    """The hub's library reads its settings once, when it is imported."""
    program = (
        "import sys; from dfasv.systems.network import *; print(Network.open(sys.argv[1]).dim)"
    )
    environment = ENVIRONMENT | {"HF_HUB_CACHE": str(home / "hub"), "HF_HOME": str(home)} | settings
    return subprocess.run(
        [sys.executable, "-c", program, name], env=environment, capture_output=True, text=True
    )


def test_a_download_is_made_once_and_a_missing_file_is_named(tmp_path):
    content, requests = small_network(SPREAD), []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_response(200 if self.path == "/ada/voices/resolve/main/a/net.onnx" else 404)
            self.send_header("X-Repo-Commit", "1" * 40)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_ETAG_TIMEOUT": "10"}
        first = open_in_a_new_process("hf:ada/voices/a/net.onnx", tmp_path, **hub)
        assert first.stdout == "80\n", first.stderr
        assert set(requests) == {"/ada/voices/resolve/main/a/net.onnx"}
        requests.clear()
        assert open_in_a_new_process("hf:ada/voices/a/net.onnx", tmp_path, **hub).stdout == "80\n"
        assert requests == []
        missing = open_in_a_new_process("hf:ada/voices/other.onnx", tmp_path, **hub)
        assert (
            "other.onnx: could not be downloaded (the hub answered with status 404"
            in missing.stderr
        )
        server.shutdown()
    gone = open_in_a_new_process("hf:ada/voices/third.onnx", tmp_path, **hub)
    assert "HubError: hf:ada/voices/third.onnx: could not be downloaded" in gone.stderr


@pytest.mark.skipif(not os.environ.get("TEST_THE_HUB"), reason="set TEST_THE_HUB to download 23 MB")
def test_a_text_model_from_the_real_hub_is_downloaded_and_refused(tmp_path):
    result = open_in_a_new_process("hf:Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx", tmp_path)
    assert "its inputs are input_ids" in result.stderr
