"""A cluster device's CSV and .npz files."""

import io
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from umbel.client.data import archives, load_examples
from umbel.protocol.errors import InputError

X, Y = np.arange(12.0).reshape(3, 4), np.array([2, 0, 1])


def npz(save=np.savez, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


def labelled(saved, *labels):
    return load_examples(saved("a,label\n" + "".join(f"1,{label}\n" for label in labels)), "label", [1])


def test_columns_are_matched_by_name(saved):
    path = saved("B;Label;a\n2,5;cat;TRUE\n4;Dog;false\n")
    assert load_examples(path, "label", [2]).arranged(["a", "b"]).x.tolist() == [[1, 2.5], [0, 4]]
    assert load_examples(path, "label", [2], columns=["a", "b"]).x.tolist() == [[1, 2.5], [0, 4]]
    with pytest.raises(InputError, match="lacks 'c' and also has 'B'"):
        load_examples(path, "label", [2]).arranged(["a", "c"])


def test_prediction_needs_no_label_and_passes_over_other_columns(saved):
    path = saved("note,b,a\n1,2,3\nsee above,4,5\n")
    assert load_examples(path, "label", [2], labels=None, columns=["a", "b"]).x.tolist() == [[3, 2], [5, 4]]


def test_labels(saved):
    assert labelled(saved, "1", "0.0", "02").targets(3).tolist() == [1, 0, 2]
    assert labelled(saved, "Dog", "cat", "dog ", "None").targets(3).tolist() == [1, 0, 1, 2]
    assert labelled(saved, "01", "02").targets(3, ["x", "02", "01"]).tolist() == [2, 1]
    assert labelled(saved, *"0101010101", "other", "other").class_names() == ["0", "1", "other"]


@pytest.mark.parametrize(
    ("labels", "classes", "cause"),
    [
        (["0", "3"], None, "the label 3, and the model's 3 classes are numbered 0 to 2"),
        (["0", "-1"], None, "the label -1"),
        (["0", "NA"], None, "line 3, column 'label': the cell has no value"),
        ([*"010101", "Total"], None, "line 8, column 'label': 'Total' is not a number"),
        ([*"abcd"], None, "there are 4 classes"),
        (["catt"], ["cat", "dog"], "unknown class 'catt'. Did you mean 'cat'"),
    ],
)
def test_bad_labels(saved, labels, classes, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        labelled(saved, *labels).targets(3, classes)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,label\n1,0\n", "has 1 columns besides the label, and the model takes 2"),
        ("a,b,label\n1,,0\n", "line 2, column 'b': the cell has no value"),
        ("a,b,label\n1,red,0\n", "line 2, column 'b': 'red' is not a number"),
        ("a,b,label\n1,2024-01-01,0\n", "column 'b' holds dates"),
        ("a,b,label\n1,1e39,0\n", "line 2, column 'b': the number is infinite or too large"),
    ],
)
def test_a_table_that_does_not_fit_the_model(saved, text, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        load_examples(saved(text), "label", [2])


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": X, "y": Y},
        {"X": X.reshape(3, 2, 2), "Y": Y[:, None].astype(float)},
        {"x": np.asfortranarray(X.astype(">i2")), "y": np.eye(3)[Y]},
        {"x": X.astype(np.uint8), "y": np.array([b"c", b"a", b"b"])},
    ],
)
def test_an_archive(saved, arrays):
    examples = load_examples(saved(npz(np.savez_compressed, **arrays), "a.NPZ"), None, [2, 2, 1])
    np.testing.assert_array_equal(examples.x, X.reshape(3, 2, 2, 1))
    assert examples.targets(3).tolist() == Y.tolist()


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"images": X, "y": Y}, "has no array 'x', only 'images', 'y'"),
        ({"x": X, "y": Y[:2]}, "3 examples in x and 2 labels in y"),
        ({"x": X[:, :3], "y": Y}, r"shape \(3,\), and the model takes \(4,\)"),
        ({"x": X.astype(str), "y": Y}, "the model takes numbers"),
        ({"x": np.where(X == 5, np.nan, X), "y": Y}, "example 2 holds nan"),
        ({"x": X, "y": Y + 0.5}, "the label 2.5"),
        ({"x": X, "y": [0, np.nan, 1]}, "example 2 is NaN"),
        ({"x": 1, "y": Y}, "a single value"),
    ],
)
def test_an_archive_that_does_not_fit_the_model(saved, arrays, cause):
    with pytest.raises(InputError, match=f"a.npz.*{cause}"):
        load_examples(saved(npz(**arrays), "a.npz"), None, [4])


def test_axes_never_change_places(saved):
    with pytest.raises(InputError, match="Put the axes in the model's order"):
        load_examples(saved(npz(x=np.zeros((3, 3, 8, 8)), y=Y), "a.npz"), None, [8, 8, 3])


def test_tokens_must_be_in_the_vocabulary(saved):
    path = saved(npz(x=X, y=Y), "a.npz")
    assert load_examples(path, None, [4], "int32", 12).x.dtype == np.int32
    with pytest.raises(InputError, match=r"example 3 holds 11\.0, .* whole numbers from 0 to 10"):
        load_examples(path, None, [4], "int32", 11)


def test_nothing_is_unpickled(saved, tmp_path):
    class LeavesAMark:
        def __reduce__(self):
            return (tmp_path / "mark").touch, ()

    path = saved(npz(x=np.array([LeavesAMark()]), y=[0]), "a.npz")
    with pytest.raises(InputError, match="Python objects, which are never loaded"):
        load_examples(path, None, [1])
    assert not (tmp_path / "mark").exists()
    np.load(path, allow_pickle=True)["x"]
    assert (tmp_path / "mark").exists()


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_ARRAY_BYTES", "GiB, the limit"), ("_ANY_EXPANSION_BYTES", "500 times")]
)
def test_size_limits(saved, monkeypatch, limit, cause):
    monkeypatch.setattr(archives, limit, 1 << 20)
    with pytest.raises(InputError, match=cause):
        load_examples(saved(npz(np.savez_compressed, x=np.zeros(1 << 19)), "a.npz"), None, [1], labels=None)


def test_a_header_that_claims_a_petabyte(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("x.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|u1", "fortran_order": False, "shape": (1 << 50,)}
        )
    with pytest.raises(InputError, match="damaged"):
        load_examples(tmp_path / "a.npz", None, [1], labels=None)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([np.savez, np.savez_compressed]), st.integers(0, 10_000), st.integers(1, 255))
def test_a_damaged_archive_is_right_or_refused(saved, save, place, flip):
    content = bytearray(npz(save, x=X, y=Y))
    content[place % len(content)] ^= flip
    try:
        examples = load_examples(saved(bytes(content), "a.npz"), None, [4])
    except InputError as error:
        assert "a.npz" in str(error)
    else:
        assert (examples.x.tolist(), examples.y.tolist()) == (X.tolist(), Y.tolist())
