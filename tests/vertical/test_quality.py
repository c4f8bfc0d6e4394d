"""Defaults against training in the clear on the same rows, the metrics' truth, and divergence."""

import itertools

import numpy as np
import pytest
from sklearn import datasets, linear_model, metrics
from sklearn.preprocessing import StandardScaler
from vertical.harness import Federation, make_columns, pooled, train
from vertical.reference import OUTPUTS, Reference

from umbel.protocol.errors import InputError

POOLED = {
    "logistic": linear_model.LogisticRegression(),
    "softmax": linear_model.LogisticRegression(),
    "linear": linear_model.LinearRegression(),
    "poisson": linear_model.PoissonRegressor(alpha=0),
}


def two_parties(x, y):
    ids, half = [f"{row:06d}" for row in range(len(x))], x.shape[1] // 2
    bank, shop = ({"id": ids} | {f"x{i}": c for i, c in enumerate(part)} for part in np.split(x.T, [half]))
    return {"bank": bank | {"label": y}, "shop": shop}


def shortfall(columns, output):
    """How far the held-out AUC, accuracy or R² is below scikit-learn's on the pooled table."""
    federation, (x, y) = train(columns, model=output), pooled(columns)
    rows, ours = federation.member("bank").rows, federation.outcome["metrics"]
    x = StandardScaler().fit(x[rows.training]).transform(x)
    model, x, y = POOLED[output].fit(x[rows.training], y[rows.training]), x[rows.scored], y[rows.scored]
    if output == "logistic":
        return metrics.roc_auc_score(y, model.decision_function(x)) - ours["auc"]
    if output == "softmax":
        return model.score(x, y) - ours["accuracy"]
    return metrics.r2_score(y, model.predict(x)) - ours["r2"]


@pytest.mark.parametrize("rows", [500, 30_000])
@pytest.mark.parametrize(
    ("output", "allowed"), [("logistic", 0.005), ("softmax", 0.0201), ("linear", 0.01), ("poisson", 0.01)]
)
def test_defaults_match_the_pooled_table(rows, output, allowed):
    assert shortfall(make_columns(output, rows, widths=(3, 3, 2)), output) <= allowed


def test_defaults_cope_with_correlated_columns():
    assert shortfall(two_parties(*datasets.load_diabetes(return_X_y=True)), "linear") <= 0.01


def test_a_network_matches_the_same_network_in_floating_point():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 8))
    y = (2 * x[:, 0] * x[:, 5] + x[:, 1] - np.abs(x[:, 6]) + rng.logistic(size=6000) / 2 > -0.8).astype(int)
    settings = {"hidden": [16, 8], "epochs": 6, "batch_size": 64, "learning_rate": 0.1, "reshuffle_every": 6}
    federation = train(two_parties(x, y), model="mlp", **settings)
    reference = Reference(federation)
    layers = [layer / reference.weight_scale for layer in reference.after[0]]
    x = np.column_stack([StandardScaler().fit(x[reference.training]).transform(x), np.ones(6000)])

    def forward(rows):
        inputs = [x[rows]]
        for layer in layers[:-1]:
            inputs.append(np.column_stack([np.maximum(inputs[-1] @ layer, 0), np.ones(len(rows))]))
        return inputs, inputs[-1] @ layers[-1]

    for _, rows in itertools.product(range(6), reference.order.reshape(-1, 64)):
        inputs, z = forward(rows)
        errors = OUTPUTS["logistic"](z) - y[rows, None]
        for layer, signal in zip(layers[::-1], inputs[::-1], strict=True):
            change, errors = signal.T @ errors, errors @ layer[:-1].T * (signal[:, :-1] > 0)
            layer -= 0.1 / 64 * change
    floating = metrics.roc_auc_score(y[reference.held], forward(reference.held)[1])
    assert floating > 0.88 and federation.outcome["metrics"]["auc"] == pytest.approx(floating, abs=0.005)


def test_a_default_network_does_not_overfit_a_small_table():
    federation = train(two_parties(*datasets.load_diabetes(return_X_y=True)), model="mlp", hidden=[16])
    assert federation.outcome["metrics"]["r2"] > max(0.4, federation.history[-1]["r2"])


@pytest.mark.parametrize("output", POOLED)
def test_the_metrics_are_those_of_the_model(output):
    columns = make_columns(output, rows=5000)
    federation = train(columns, model=output, epochs=2)
    reference, labels = Reference(federation), federation.member("bank").rows.labels
    y = columns["bank"]["label"][reference.held]
    z = reference.x[reference.held] @ reference.weights[0] / (reference.one * reference.weight_scale)
    predicted = OUTPUTS[output](z).squeeze()
    if labels.classes:
        best = predicted.argmax(axis=1) if output == "softmax" else predicted > 0.5
        expected = {"loss": metrics.log_loss(y, predicted), "accuracy": (best == y).mean()}
        expected |= {"auc": metrics.roc_auc_score(y, predicted)} if output == "logistic" else {}
    else:
        predicted = predicted * labels.unit + labels.centre
        expected = {
            "rmse": metrics.root_mean_squared_error(y, predicted),
            "r2": metrics.r2_score(y, predicted),
        }
        if output == "linear":
            expected["loss"] = (expected["rmse"] / labels.unit) ** 2 / 2
        else:
            expected["loss"] = metrics.mean_poisson_deviance(y, predicted) / labels.unit / 2
    assert federation.outcome["metrics"] == pytest.approx(expected, rel=0.005, abs=0.003)


def test_l2_means_what_it_does_in_ridge_regression():
    columns = make_columns("linear", rows=2000)
    settings = {"learning_rate": 0.02, "batch_size": 2000, "epochs": 150, "validation": 0.0}
    federation, (x, y) = train(columns, model="linear", l2=1.0, **settings), pooled(columns)
    ridge = linear_model.Ridge(alpha=2000).fit(StandardScaler().fit_transform(x), (y - y.mean()) / y.std())
    assert federation.weights()[0][:-1, 0] / federation.plan.weight_scale == pytest.approx(
        ridge.coef_, abs=0.005
    )


@pytest.mark.parametrize(
    ("output", "rate"),
    [("linear", 2.5), ("poisson", 5.0), *itertools.product(POOLED, [5e3, 1e9])],
)
@pytest.mark.parametrize("network", [False, True])
def test_too_high_a_rate_stops_with_that_word_and_leaves_no_model(output, rate, network):
    model = {"model": "mlp", "hidden": [8], "output": output} if network else {"model": output}
    federation = Federation(make_columns(output), model | {"learning_rate": rate, "epochs": 20})
    with pytest.raises(InputError, match="diverged"):
        federation.run()
    for party in federation.devices.values():
        assert party.ended.status == 2 and "diverged" in party.ended.reason
        assert party.store.get("vertical/latest") is None


def test_divergence_in_the_very_last_step_is_caught():
    with pytest.raises(InputError, match="diverged"):
        train(make_columns("linear"), model="linear", learning_rate=1e4, epochs=1, batch_size=160)
