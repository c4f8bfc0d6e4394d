"""Files as users really save them, from the job to the predictions."""

import numpy as np
import pytest
from vertical.harness import Federation, make_columns, read_rows, write_files

from umbel.protocol.errors import InputError
from umbel.server import simulate
from umbel.server.simulation.vertical import open_model, predict


@pytest.fixture
def run(tmp_path):
    """Trains on the columns' files, after `edit` has rewritten the shop's text."""

    def train(columns, edit=lambda text: text, **settings):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        job = write_files(folder, columns, **{"epochs": 3} | settings)
        (folder / "shop.csv").write_bytes(edit((folder / "shop.csv").read_text()).encode())
        return simulate(job, out=folder / "run", quiet=True)

    return train


def scores(finished, folder=None):
    folder = folder or finished.folder.parent
    predict(finished.folder, {name: folder / f"{name}.csv" for name in ("bank", "shop")}, folder / "out.csv")
    return read_rows(folder / "out.csv")


def with_ids(bank, shop):
    columns = make_columns()
    for table, first in (columns["bank"], bank), (columns["shop"], shop):
        table["id"] = [*first, *table["id"][len(first) :]]
    return columns


def test_ids_are_text_and_spaces_around_them_do_not_count(run):
    long = [f"44000000000000000{digit}" for digit in "123"]
    finished = run(with_ids(["007", " 8", long[0], long[1]], ["7", "8  ", long[0], long[2]]))
    assert finished.result["rows_matched"] == 198
    assert [row["id"] for row in scores(finished)[:3]] == ["8", long[0], "customer-0000004"]


@pytest.mark.parametrize(
    ("ids", "cause"),
    [(["1", "4.4E+17"], r"shop.csv, line 3.*spreadsheet"), (["1", "2", "1"], r"shop.csv.*line 2.*line 4")],
)
def test_mangled_and_repeated_ids_are_refused(run, ids, cause):
    with pytest.raises(InputError, match=cause):
        run(with_ids([], ids))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda ids: {"id": np.char.upper(ids)}, "no id in common"),
        (lambda ids: {"id": [*ids[:9], *np.char.upper(ids[9:])]}, "9 ids in common"),
        (lambda ids: {"key": ids}, "no column 'id'"),
    ],
)
def test_without_common_ids_every_party_stops_with_the_reason(change, reason):
    columns = make_columns(widths=(2, 2, 2))
    columns["shop"] |= change(columns["shop"].pop("id"))
    federation = Federation(columns, {})
    with pytest.raises(InputError, match=reason):
        federation.run()
    assert all(p.ended.status == 2 and reason in p.ended.reason for p in federation.devices.values())


def reorder(text, rows=lambda rows: rows, cells=lambda cells: cells):
    header, *body = (",".join(cells(line.split(","))) for line in text.splitlines())
    return "\n".join([header, *rows(body)])


SPELLINGS = {
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "blank rows": lambda text: text.replace("5\n", "5\n\n,,,,\n"),
    "a title": lambda text: "Customers, exported on Monday\n\n" + text,
    "header in capitals": lambda text: text.replace("id,", "ID,").replace("shop_", "Shop_"),
    "rows in another order": lambda text: reorder(text, rows=reversed),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_another_spelling_of_a_file_gives_the_same_result(run, spelling):
    clean, other = run(make_columns()), run(make_columns(), SPELLINGS[spelling])
    assert other.metrics == clean.metrics and scores(other) == scores(clean)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("x,1,2,3", "line 202"), ("x,1,2,3,4,5", "line 202"), ("x,1,twelve,3,4", "line 202, column 'shop_1'")],
)
def test_a_bad_row_is_refused_by_line_and_column(run, line, cause):
    with pytest.raises(InputError, match=f"shop.csv.*{cause}"):
        run(make_columns(), lambda text: f"{text}{line}\n")


def test_columns_are_found_by_name_at_prediction(run):
    finished = run(make_columns())
    before, shop = scores(finished), finished.folder.parent / "shop.csv"
    shop.write_text(reorder(shop.read_text(), cells=reversed))
    assert scores(finished) == before
    shop.write_text(reorder(shop.read_text(), cells=lambda cells: cells[1:]))
    with pytest.raises(InputError, match="shop_3"):
        scores(finished)


def test_text_dates_booleans_and_empty_cells_are_encoded_by_their_owner(run, tmp_path):
    rng, columns = np.random.default_rng(0), make_columns(rows=1500, widths=(1, 0))
    del columns["bank"]["bank_0"]
    city, days, member, spend = (rng.integers(n, size=1500) for n in (3, 1000, 2, 100))
    columns["bank"]["label"] = 3.0 * (city == 1) + days / 250 + 2 * member + spend / 25
    columns["shop"] |= {
        "city": np.array(["Oslo", "Lima", "Pune"])[city],
        "joined": np.datetime64("2020-01-01") + days,
        "member": np.array(["no", "yes"])[member],
        "spend": np.where(np.arange(1500) % 50, spend.astype(str), ""),
    }
    finished = run(columns, model="linear", epochs=10)
    assert finished.metrics["r2"] > 0.98
    new = {"id": list("abcd"), "city": ["Lima", "Oslo", "Atlantis", "Oslo"], "spend": [50, 50, 50, ""]}
    new |= {"joined": ["2020-09-07"] * 4, "member": ["yes"] * 4}
    write_files(tmp_path / "new", {"bank": {"id": list("abcd")}, "shop": new})
    lima, oslo, unseen, empty = (float(row["prediction"]) for row in scores(finished, tmp_path / "new"))
    assert [lima, oslo, empty] == pytest.approx([8, 5, 5], abs=0.15) and oslo < unseen < lima


def test_any_scale_a_constant_column_and_a_far_outlier_train_correctly(run):
    columns = make_columns(rows=2000)
    plain, shop = run(columns).metrics, columns["shop"]
    shop |= {"shop_0": shop["shop_0"] * 1e-6, "shop_1": shop["shop_1"] * 1e9 + 1e10, "same": [7] * 2000}
    shop["shop_2"][:3] = 1e12, -1e9, 1e7
    assert run(columns).metrics["auc"] == pytest.approx(plain["auc"], abs=0.003)


def test_formulas_stay_text(run):
    columns = with_ids(["=1+1"], ["=1+1"])
    columns["bank"]["label"] = np.array(["=A1", "@b"])[columns["bank"]["label"]]
    columns["shop"]["=cmd()"] = columns["shop"].pop("shop_0")
    finished = run(columns)
    first = scores(finished)[0]
    assert first["id"] == "'=1+1" and first["prediction"] in ("'=A1", "'@b")
    open_model(finished.folder, ["bank", "shop"], finished.folder / "opened.csv")
    assert "'=cmd()" in [row["feature"] for row in read_rows(finished.folder / "opened.csv")]


def test_a_copy_of_the_label_and_ignored_columns_are_left_out(run):
    columns = make_columns()
    plain, label = run(columns).metrics, columns["bank"]["label"]
    columns["shop"] |= {"Label": label, "outcome": label}
    assert run(columns, ignore=["outcome"]).metrics == plain
    with pytest.raises(InputError, match="'outcom', but no party has"):
        run(columns, ignore=["outcom"])


@pytest.mark.parametrize(
    ("model", "labels", "cause"),
    [
        ("logistic", [1] * 200, "same label"),
        ("logistic", [0, 1, 2, 3] * 50, "softmax"),
        ("logistic", ["", *[0, 1] * 99, 0], "line 2, column 'label'"),
        ("linear", [2.5] * 200, "do not vary"),
        ("linear", ["many", *range(199)], "line 2, column 'label'"),
        ("poisson", [-1, *range(199)], "line 2.*negative"),
    ],
)
def test_labels_that_do_not_suit_the_model_are_refused(run, model, labels, cause):
    columns = make_columns()
    columns["bank"]["label"] = labels
    with pytest.raises(InputError, match=cause):
        run(columns, model=model)


def test_a_wild_label_among_the_held_out_rows_is_named_and_never_wraps_the_metrics():
    columns = make_columns("linear")
    row = Federation(columns, {"model": "linear", "epochs": 1}).run().member("bank").rows.scored[0]
    columns["bank"]["label"][row] = 1e12
    with pytest.raises(InputError, match=f"line {row + 2}, column 'label'"):
        Federation(columns, {"model": "linear"}).run()


def test_too_few_distinct_rows_need_everyones_consent():
    columns = make_columns(widths=(2, 2))
    for table in columns.values():
        table |= {name: cells > 0 for name, cells in table.items() if name not in ("id", "label")}
    with pytest.raises(InputError, match="few-rows"):
        Federation(columns, {}).run()
    assert Federation(columns, {"epochs": 2}, consents=["few-rows"]).run().outcome["rows_matched"] == 200


def test_classes_given_to_a_regression_are_refused_with_the_right_model(tmp_path):
    with pytest.raises(InputError, match=r'holds classes.*Use "logistic"'):
        simulate(demo="vertical", set={"model": "linear"}, out=tmp_path / "run", quiet=True)
