"""Make up a bank's, a shop's and a telephone company's tables about the same customers.

Whether a customer defaults depends on columns of all three. As in real exports, each party lacks some
customers, has its own order of rows, and holds text, dates and empty cells.
"""

import csv
from pathlib import Path

import numpy as np

DATA = Path(__file__).parent / "data"
KNOWN, NEW = 12_000, 1_000

rng, size = np.random.default_rng(0), KNOWN + NEW
income, debt_ratio = rng.lognormal(10.5, 0.4, size).round(-2), rng.beta(2, 5, size).round(3)
housing = rng.choice(["owns", "rents", "with family"], size, p=[0.45, 0.4, 0.15])
days_known, returns = rng.integers(0, 3000, size), rng.poisson(1.5, size)
pays_by = rng.choice(["card", "invoice", "instalments"], size, p=[0.6, 0.25, 0.15])
late_bills, prepaid = rng.poisson(0.8, size), rng.random(size) < 0.3

risk = -2.5 * np.log(income / 36_000) + 4 * debt_ratio + 0.6 * (housing == "rents")
risk += -days_known / 1000 + 0.4 * returns + 1.8 * (pays_by == "instalments")
risk += 1.1 * late_bills + 0.9 * prepaid
defaulted = risk + rng.logistic(size=size) > 4

TABLES = {
    "bank": {
        "income": np.where(rng.random(size) < 0.03, "", income.astype(int).astype(str)),
        "debt_ratio": debt_ratio,
        "housing": housing,
        "defaulted": np.where(defaulted, "yes", "no"),
    },
    "shop": {"first_order": np.datetime64("2025-01-01") - days_known, "returns": returns, "pays_by": pays_by},
    "telco": {"late_bills": late_bills, "prepaid": prepaid, "gigabytes": rng.gamma(2, 6, size).round(1)},
}


def write(path: Path, columns: dict[str, np.ndarray], rows: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["customer", *columns])
        writer.writerows([f"C{row:05}", *(cells[row] for cells in columns.values())] for row in rows)


for (party, columns), share in zip(TABLES.items(), [0.97, 0.8, 0.9], strict=True):
    write(DATA / f"{party}.csv", columns, rng.permutation(KNOWN)[: int(share * KNOWN)])
    features = {name: cells for name, cells in columns.items() if name != "defaulted"}
    write(DATA / f"new/{party}.csv", features, KNOWN + rng.permutation(NEW))
write(DATA / "new/outcomes.csv", {"defaulted": TABLES["bank"]["defaulted"]}, np.arange(KNOWN, size))
print(f"Wrote three parties' tables under {DATA}.")
