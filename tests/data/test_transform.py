"""A party's columns as features: fitted on the training rows, stored, and used again on new files."""

import numpy as np
import pytest

from support.table import table_of
from umbel.client.data import Transform, read_table
from umbel.protocol.errors import InputError

TRAINING = (
    "id,age,city,since,active\na,20,Oslo,13/01/2020,yes\nb,40,Rome,15/01/2020,no\nc,,,,\nd,999,Bonn,,\n"
)
# Format 1, which every later release must open.
STORED = """{"format": 1, "distinct_rows": 9, "encodings": [
    {"column": "age", "kind": "number", "style": "", "centre": 30.0, "scale": 10.0, "low": -50.0,
     "high": 110.0, "fill": 30.0, "clipped": 0, "categories": []},
    {"column": "city", "kind": "category", "style": "", "centre": 0.0, "scale": 1.0, "low": 0.0,
     "high": 0.0, "fill": 0.0, "clipped": 0, "categories": ["Oslo", "Rome"]}]}"""


@pytest.fixture
def fitted(saved):
    """Without row d, and after a round trip through storage."""
    table = read_table(saved(TRAINING), ["id"])
    return Transform.from_json(Transform.fit(table, np.arange(3), ["id"]).to_json())


def names(transform):
    return [feature["name"] for feature in transform.describe()]


def features(transform, path):
    return transform.apply(transform.read(path, "id")).tolist()


def fit(**arrays):
    table = table_of("table", arrays)
    transform = Transform.fit(table, np.arange(table.rows))
    return transform, transform.apply(table)


def test_only_training_rows_are_fitted(saved, fitted):
    assert names(fitted) == ["age", "city=", "city=Oslo", "city=Rome", "since", "active"]
    assert features(fitted, saved(TRAINING)) == [
        [-1, 0, 1, 0, -1, 1],
        [1, 0, 0, 1, 1, -1],
        [0, 1, 0, 0, 0, 0],
        [8, 0, 0, 0, 0, 0],
    ]


def test_a_new_file_may_be_saved_another_way(saved, fitted):
    text = "Active;Note;SINCE;City;Age;ID\nTRUE;5 or so;2020-01-16;ROME;35,0;x\n0;1;14 Jan 2020;7;30;y\n"
    assert features(fitted, saved(text)) == [[0.5, 0, 0, 1, 2, 1], [0, 0, 0, 0, 0, -1]]


@pytest.mark.parametrize(("date", "feature"), [("12/01/2020", -2), ("01/16/2020", 2)])
def test_training_settles_the_date_order_unless_the_new_file_does(saved, fitted, date, feature):
    assert features(fitted, saved(f"id,age,city,since,active\nx,,,{date},\n"))[0][4] == feature


@pytest.mark.parametrize("delimiter", ",;\t")
def test_training_settles_the_decimal_mark(saved, delimiter):
    table = read_table(saved('id|pay\na|"999,0"\nb|"1.001,0"\n'.replace("|", delimiter)), ["id"])
    transform = Transform.fit(table, np.arange(2), ["id"])
    assert features(transform, saved(f"id{delimiter}pay\nx{delimiter}1.002\n")) == [[2]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,age,town,since,active\nx,1,,,\n", "has no column 'city'"),
        ("id,age,city,since,active\nx,old,,,\n", "line 2, column 'age': 'old' is not a number"),
        ("id,age,city,since,active\nx,1,,43843,\n", "line 2, column 'since': '43843' is not a date"),
    ],
)
def test_a_new_file_must_have_the_same_kinds(saved, fitted, text, cause):
    with pytest.raises(InputError, match=cause):
        features(fitted, saved(text))


def test_true_and_false_stand_for_one_and_zero(saved):
    assert features(fit(flag=[0, 1])[0], saved("id,flag\na,TRUE\nb,FALSE\n")) == [[1], [-1]]


def test_scale_and_constants():
    normal = np.random.default_rng(0).normal(size=500)
    _, x = fit(tiny=1e-6 * normal, huge=1e9 * normal, offset=1e9 + normal, constant=np.full(500, 0.1))
    standard = (normal - normal.mean()) / normal.std()
    np.testing.assert_allclose(x, np.c_[standard, standard, standard, np.zeros(500)], atol=1e-5)


def test_a_far_outlier_is_clipped_and_squashes_nothing():
    transform, x = fit(income=np.r_[1e12, np.random.default_rng(0).normal(size=500)])
    assert (x[0, 0], transform.clipped) == (8, {"income": 1})
    assert x[1:].std() == pytest.approx(1)


@pytest.mark.parametrize(("tick", "sign"), [("Y", 1), ("1", 1), ("no", -1)])
def test_a_column_that_is_ticked_or_empty_keeps_its_meaning(tick, sign):
    assert fit(flag=[tick, "", tick, ""])[1][:, 0].tolist() == [sign, -sign, sign, -sign]


def test_a_column_that_was_empty_in_training_may_hold_anything_later(saved):
    transform, _ = fit(a=[0, 2], note=["", ""], b=[2, 0])
    assert features(transform, saved("id,a,note,b\nx,3,call back,4\n")) == [[2, 3]]


def test_of_many_categories_the_commonest_are_kept():
    transform, x = fit(shop=[f"s{n}" for n in range(300)] + [f"s{n}" for n in range(200, 300)])
    assert names(transform) == [f"shop=s{n}" for n in range(200, 300)]
    assert x.sum(axis=1).tolist() == [0] * 200 + [1] * 200


def test_the_description_gives_the_same_features():
    rng = np.random.default_rng(0)
    arrays = {f"x{n}": np.where(rng.random(50) < 0.2, np.nan, rng.lognormal(n, 2, 50)) for n in range(20)}
    arrays |= {"city": rng.choice(["a", "b"], 50), "flag": rng.choice([1, np.nan], 50)}
    transform, x = fit(**arrays)
    for found, about in zip(x.T, transform.describe(), strict=True):
        values = arrays[about["column"]]
        values = (
            values == about["category"] if about["category"] else np.nan_to_num(values, nan=about["fill"])
        )
        expected = (np.clip(values, about["low"], about["high"]) - about["centre"]) / about["scale"]
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_stored_transforms(saved):
    assert features(Transform.from_json(STORED), saved("id,age,city\nx,50,Rome\n")) == [[2, 0, 1]]
    with pytest.raises(InputError, match="Upgrade Umbel"):
        Transform.from_json(STORED.replace('"format": 1', '"format": 2'))
    with pytest.raises(InputError, match="damaged"):
        Transform.from_json(STORED[:-9])
