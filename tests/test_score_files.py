"""Keys and score files, as other tools write them."""

import pytest

from dfasv.errors import UserError
from dfasv.formats.trials import key_subsets, read_key, read_scores
from helpers import SHARED, needs_shared, write

TRIALS = [("a", "w", 1, 0.9), ("a", "x", 1, 0.1), ("a", "y", 0, 0.8), ("b", "w", 0, 0.2)]
SCORES = [score for *_, score in TRIALS]


def table(path, form, header=""):
    rows = (
        form.format(m=m, t=t, y=y, s=s, n=n, word="target" if y else "nontarget")
        for n, (m, t, y, s) in enumerate(TRIALS)
    )
    return write(path, header + "\n".join(rows))


@pytest.fixture
def key(tmp_path):
    return read_key(table(tmp_path / "key", "{m} {t} {word}"))


@pytest.mark.parametrize(
    ("form", "header"),
    [
        ("{m} {t} {y} {s}", ""),
        ("{m} {t} {s} {word}", ""),
        ("{t} {m} {s}", ""),
        ("{s} {m} {t}", ""),
        ("M {m} {y} {t} {s}", ""),
        ("1side n 1side f {m} {t} t {s}", ""),
        ("{m},{t},{s}", "model,test,score\n"),
        ('"{m}"; "{t}"; {s}', "Our scores\n\none;two;three\n"),
        ("{n},{m},{t},{s}", ",left,right,cosine\n"),
        ("{m}\t{t}\t\t{s}", ""),
        ("{m}\t{t}\ta\t{s}", "modelid\tsegment\tside\tLLR\n"),
        ("{m} {t} 1{s} {s}", "model test seconds score\n"),
    ],
)
def test_the_ids_and_the_values_show_the_columns(tmp_path, key, form, header):
    assert read_scores(table(tmp_path / "s", form, header), key).tolist() == SCORES


@pytest.mark.parametrize("form", ["{m} {t} 1{s} {s}", "{m} {t} {y} {y}"])
def test_unclear_columns_must_be_named(tmp_path, key, form):
    with pytest.raises(UserError, match="look at 3 and 4.*--columns="):
        read_scores(table(tmp_path / "s", form), key)
    path = table(tmp_path / "s", "{m} {t} 1{s} {s}", "p q r s\n")
    assert read_scores(path, key, "model,test,-,score").tolist() == SCORES
    with pytest.raises(UserError, match="model, test and score among them"):
        read_scores(path, key, "model,score")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("c d 0.5\n", "no line names a trial of the key, whose ids look like 'a w'"),
        ("a w nan\na x 1\n", "s:1: found 'a w nan'"),
        ("0.9 a w\n0.1 a x\n0.8 a\n", "s:3: found '0.8 a'"),
        ("1 a w\n1 a x\n0 a y\n0 b w\n", "do not show which column"),
    ],
)
def test_bad_score_files_get_the_true_reason(tmp_path, key, text, message):
    with pytest.raises(UserError, match=message):
        read_scores(write(tmp_path / "s", text), key)


def test_ids_that_look_like_values_or_like_each_other(tmp_path):
    key = read_key(write(tmp_path / "k", "1 0 target\n0 2 nontarget\n2 1 nontarget\n"))
    swapped = write(tmp_path / "s", "0 1 5\n2 0 9\n1 2 7\n")
    assert read_scores(swapped, key).tolist() == [5, 9, 7]
    key = read_key(write(tmp_path / "k", "a,b,c,d e;f target\na,b,c,d g nontarget\n"))
    assert (key.models, key.tests) == (["a,b,c,d"], ["e;f", "g"])


def test_other_trials_may_come_first_and_sides_join_their_segments(tmp_path):
    key = read_key(write(tmp_path / "k", "7,w,a,target\n7,w,b,nontarget\n"))
    others = "".join(f"8 u{n} a 0.5\n" for n in range(2500))
    assert read_scores(write(tmp_path / "s", f"{others}7 w B 2.5\n7 w A 3\n"), key).tolist() == [
        3,
        2.5,
    ]


@pytest.mark.parametrize(
    ("form", "header", "columns"),
    [
        ("{y} {m} {t}", "", None),
        ("{m},{t},{word}", "model,test,label\n", None),
        ("{t}\t{m}\ta\t{word}", "segment\tmodelid\tside\ttargettype\n", None),
        ("{t} 1 {m} {y}", "p q r s\n", "test,-,model,label"),
    ],
)
def test_keys_in_other_forms(tmp_path, key, form, header, columns):
    other = read_key(table(tmp_path / "k", form, header), columns)
    assert (other.models, other.tests) == (key.models, key.tests)
    assert other.values.tolist() == [1, 1, 0, 0]


def test_a_header_names_the_subsets(tmp_path):
    path = table(tmp_path / "k", "{m},{m},{t},{word}", "room,model,test,label\n")
    assert key_subsets(path)["room=b"].tolist() == [False, False, False, True]
    with pytest.raises(UserError, match="k.csv:2: Ada L x has an id that is empty or holds a"):
        read_key(write(tmp_path / "k.csv", "a,w,target\nAda L,x,imp\nb,w,imp\n"))


@needs_shared("cases")
@pytest.mark.parametrize("key_name", ["key", "key-label-first"])
@pytest.mark.parametrize(
    "name", ["alize", "header.csv", "label-then-score", "score-first", "sre16.tsv"]
)
def test_the_shared_cases(key_name, name):
    key = read_key(SHARED / "cases/scores" / key_name)
    assert key.values.tolist() == [1, 1, 0, 0]
    assert read_scores(SHARED / "cases/scores" / name, key).tolist() == [0.9, 0.1, 0.8, 0.2]
