"""Tables, conf files, archives and models: exact round trips, and our error for damage."""

import dataclasses
import pickle
from contextlib import suppress

import kaldiio
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dfasv.errors import UserError
from dfasv.formats import archives, result_tables, tables, trials
from dfasv.maths.em import UbmOptions
from dfasv.pipeline import conf
from dfasv.pipeline.experiment import Experiment, Setup
from helpers import ROOT, random_gmm, write

ids = st.sampled_from(
    ["NA", "0012", "12", "1e3", "é", "a/b", "..", "<b>", "=1+1", '"q', "#"]
) | st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1)
damage = st.tuples(st.integers(0, 500), st.binary(max_size=5), st.booleans())


def damaged(path, how):
    place, junk, cut = how
    data = path.read_bytes()
    place %= len(data)
    write(path, data[:place] + junk + (b"" if cut else data[place + len(junk) :]))


@given(
    st.dictionaries(ids, ids),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
    st.sampled_from([" ", "\t", "  "]),
    st.booleans(),
)
def test_tables_as_people_save_them(tmp_path, table, ending, gap, bom):
    tables.write_rows(tmp_path / "t", table.items())
    assert tables.read_pairs(tmp_path / "t") == table
    write(tmp_path / "t", "\ufeff" * bom + ending.join(gap.join(row) for row in table.items()))
    assert tables.read_pairs(tmp_path / "t") == table


@given(
    st.dictionaries(
        st.tuples(ids, ids), st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1
    )
)
def test_scores_round_trip_and_join_by_id(tmp_path, scores):
    listed = trials.read_trials(write(tmp_path / "t", "".join(f"{m} {t}\n" for m, t in scores)))
    trials.write_trials(tmp_path / "s", listed, np.array(list(scores.values()), np.float32))
    write(tmp_path / "s", b"\n".join((tmp_path / "s").read_bytes().split(b"\n")[::-1]))
    assert trials.read_scores(tmp_path / "s", listed).astype(np.float32).tolist() == list(
        scores.values()
    )


@given(damage)
def test_damaged_text_gives_our_error(tmp_path, how):
    for text, read in (
        ("a b\nc d\n", tables.read_pairs),
        ("a b target\na c imp\n", trials.read_key),
        ('a;"f"\nb;m\n', lambda path: list(tables.read_sheet(path))),
        (conf.listing(UbmOptions), lambda path: conf.read_conf(path, UbmOptions)),
    ):
        damaged(write(tmp_path / "t", text), how)
        try:
            read(tmp_path / "t")
        except UserError as error:
            assert str(tmp_path / "t") in str(error)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b target\na b imp\n", ":2: a b is repeated"),
        ("a b target\na c\n", ":2: a c has no label"),
        ("a b perhaps\n", ":1: found 'a b perhaps'"),
        ("a b target\n".encode("utf-16"), ":1: not UTF-8"),
        (b"a b target\n\xe9 b imp\n", ":2: not UTF-8"),
        pytest.param("a" * 2_000_000, ":1: the limit for a line", id="long"),
    ],
)
def test_bad_trials_name_their_line(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        trials.read_trials(write(tmp_path / "t", text))


def test_a_missing_score_and_too_many_trials(tmp_path, monkeypatch):
    key = trials.read_key(write(tmp_path / "k", "a x Target extra\nb x imp\nb y tgt\n"))
    assert key.is_target.tolist() == [True, False, True]
    with pytest.raises(UserError, match="k:2: b x is not in"):
        trials.read_scores(write(tmp_path / "s", "a x 1\nb y 2\na y 3\n"), key)
    monkeypatch.setattr(trials, "MOST_TRIALS", 2)
    with pytest.raises(UserError, match="k:3: the limit is 2 trials"):
        trials.read_key(tmp_path / "k")


@pytest.mark.parametrize("name", conf.HOMES)
def test_conf_files_list_the_defaults(name, tmp_path):
    kind, path = conf.options_class(name), ROOT / "conf" / f"{name}.conf"
    assert path.read_text("utf-8") == conf.listing(kind), "run python -m dfasv.pipeline.conf"
    assert conf.read_conf(path, kind) == {}
    uncommented = write(tmp_path / path.name, path.read_text("utf-8").replace("\n# --", "\n--"))
    assert conf.read_conf(uncommented, kind) == dataclasses.asdict(kind())


@given(st.integers(1, 16384), st.floats(1e-4, 1), st.booleans())
def test_conf_round_trip(tmp_path, count, floor, pooled):
    path = write(
        tmp_path / "c",
        f"\ufeff--num_gauss={count} # x\r\n--variance-floor = {floor}\r\n--pooled={pooled}",
    )
    assert conf.read_conf(path, UbmOptions) == {
        "num_gauss": count,
        "variance_floor": floor,
        "pooled": pooled,
    }


@given(st.dictionaries(ids, arrays(np.float32, array_shapes(max_dims=2)), min_size=1), damage)
def test_archives(tmp_path, content, how):
    ark = tmp_path / "a.ark"
    tables.write_rows(
        tmp_path / "a.scp",
        [(k, f"/gone/a.ark:{at}") for k, at in archives.write_ark(ark, content).items()],
    )
    stored = archives.Archive(tmp_path / "a.scp")
    assert {k: (v.shape, v.tobytes()) for k, v in stored.items()} == {
        k: (v.shape, v.tobytes()) for k, v in content.items()
    }
    write(ark, ark.read_bytes()[:-1])
    with pytest.raises(UserError, match="a.ark"):
        stored[list(content)[-1]]
    damaged(ark, how)
    with suppress(UserError):
        assert all(isinstance(values, np.ndarray) for values in stored.values())


@pytest.mark.parametrize("method", [2, 3, 5])
def test_compressed_matrices(tmp_path, random, method):
    matrix = random.normal(size=(30, 5)).astype(np.float32)
    kaldiio.save_ark(str(tmp_path / "a"), {"u": matrix}, compression_method=method)
    np.testing.assert_allclose(archives.read_record(f"{tmp_path}/a:2"), matrix, atol=0.05)


def test_an_archive_never_runs_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    write(tmp_path / "a", b"u PKL" + pickle.dumps(Trap()))
    for location in (f"{tmp_path}/a:2", f"touch {tmp_path}/ran |"):
        with pytest.raises(UserError):
            archives.read_record(location)
    assert not (tmp_path / "ran").exists()


@given(st.integers(1, 5), st.integers(1, 4), damage)
def test_models(tmp_path, count, dim, how):
    gmm, path = random_gmm(np.random.default_rng(count), count, dim), tmp_path / "m"
    archives.write_gmm(path, gmm)
    for name in ("weights", "means", "variances"):
        np.testing.assert_allclose(
            getattr(archives.read_gmm(path), name), getattr(gmm, name), rtol=3e-7
        )
    damaged(path, how)
    with suppress(UserError):
        assert np.isfinite(archives.read_gmm(path).constants).all()


def test_ids_stay_text_in_result_tables():
    table = pd.DataFrame({"id": ["=1+1", "<b>|_%"], "change": ["-9.2%", "-0.1 [-0.2, +0.1]"]})
    assert result_tables.as_tsv(table) == "id\tchange\n'=1+1\t-9.2%\n<b>|_%\t-0.1 [-0.2, +0.1]\n"
    assert r"\<b\>\|\_%" in result_tables.as_markdown(table)
    assert r"\textless{}b\textgreater{}\textbar{}\_\%" in result_tables.as_latex(table)


def test_the_last_file_to_set_a_key_wins(tmp_path):
    experiment = Experiment(tmp_path / "data", tmp_path / "exp", tmp_path)
    experiment.remember(conf="mine")
    write(tmp_path / "mine/ubm.conf", conf.listing(UbmOptions))  # a plain copy sets nothing
    write(tmp_path / "conf/variants/x/ubm.conf", "")
    folders = "data/conf", "exp/conf", "conf", "conf/variants/x", "mine", "mine/variants/x"
    for size, folder in zip((64, 8, 1024, 2048, 1024, 16), folders, strict=True):
        write(tmp_path / folder / "ubm.conf", f"--num-gauss={size}\n")
        assert conf.Settings(experiment).of(UbmOptions, Setup("x")).num_gauss == size
    swept = Setup("x", ("ubm.num-gauss=4",))
    assert conf.Settings(experiment).of(UbmOptions, swept).num_gauss == 4
    assert conf.Settings(experiment).of(UbmOptions, swept, {"num_gauss": 2}).num_gauss == 2
