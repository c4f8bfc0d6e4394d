"""The SuperNode's app without a SuperNode: each message meets a new device, as it would a new process."""

import copy

import pytest
from flwr.clientapp import ClientApp

from umbel.client import supernode
from umbel.client.supernode import supernode_app
from umbel.protocol.cluster.messages import Terms
from umbel.protocol.errors import InputError
from umbel.protocol.messages import Done
from umbel.protocol.primitives import PrivateKey
from umbel.server.app import server_app
from umbel.server.job_file import load_job
from umbel.server.run_folder import RunFolder
from umbel.server.simulation import digits, vertical
from umbel.strategies import Journal
from umbel.strategies.fleet import RESTARTED, Fleet


def serve(grid, job, out, **settings):
    job_file = load_job(job, settings)
    with RunFolder(out, job_file) as folder:
        server_app(job_file, folder)(grid, grid.context())
    return folder.result


def test_pods_train_and_a_second_run_keeps_the_first_model(nodes, tmp_path):
    job, fleet = digits.demo(tmp_path), [{"data": "train.csv"}] * 9
    assert serve(nodes(*fleet), job, "first", devices=9, rounds=6)["metrics"]["accuracy"] > 0.8
    first = (tmp_path / "home-0/model.tflite").read_bytes()
    assert first == (tmp_path / "first/model.tflite").read_bytes()
    serve(nodes(*fleet), job, "second", devices=9, rounds=1)
    assert (tmp_path / "home-0/earlier/1/model.tflite").read_bytes() == first


def test_nodes_train_though_flower_loses_all_but_their_first_context(nodes, tmp_path):
    inner, first, app = supernode_app(), {}, ClientApp()

    @app.train()
    def forgetful(message, context):
        context.state = copy.deepcopy(first.get(context.node_id, context.state))
        reply = inner(message, context)
        first.setdefault(context.node_id, context.state)
        return reply

    grid = nodes(*[{"data": "train.csv"}] * 9, app=app)
    assert serve(grid, digits.demo(tmp_path), "run", devices=9, rounds=6)["metrics"]["accuracy"] > 0.8
    assert not list(tmp_path.glob("home-*/session"))


@pytest.mark.parametrize("protected", [True, False])
def test_a_home_alone_does_not_give_away_the_session_key(nodes, tmp_path, monkeypatch, protected):
    if not protected:
        monkeypatch.setattr(supernode, "encrypt", lambda key, nonce, data: data)
    fleet = Fleet(nodes({"name": "pi"}), load_job(digits.demo(tmp_path)).job, Journal())
    assert fleet.greet() == ["pi"]
    stored = (tmp_path / "home-0/session").read_bytes()
    keys = {PrivateKey(stored[start : start + 32]).public for start in range(len(stored) - 31)}
    assert (fleet.cards["pi"].session in keys) != protected


def test_a_node_that_lost_its_key_is_greeted_again(nodes, tmp_path):
    grid = nodes({"name": "pi"})
    fleet = Fleet(grid, load_job(digits.demo(tmp_path)).job, Journal())
    fleet.greet()
    for context in grid._contexts.values():
        context.state.clear()
    assert fleet.ask({"pi": Terms(None, None, 1.0)}, Done) == {"pi": RESTARTED}
    assert fleet.greet() == ["pi"]


def test_parties_train_and_then_score_only_with_consent(nodes, tmp_path):
    job, parties = vertical.demo(tmp_path), [{"name": n, "data": f"{n}.csv"} for n in ("clinic", "lab")]
    assert serve(nodes(*parties), job, "trained", epochs=3)["metrics"]["auc"] > 0.9
    willing = [party | {"consent": "open, predict"} for party in parties]
    with pytest.raises(InputError, match=r"lab.*consent"):
        serve(nodes(willing[0], parties[1]), job, "refused", task="predict")
    serve(nodes(*willing), job, "scored", task="predict")
    assert len((tmp_path / "home-0/predictions.csv").read_text().splitlines()) == 570


@pytest.mark.parametrize(
    ("config", "owner_is_told", "server_is_told"),
    [
        ({"data": "secret.csv"}, "secret.csv does not exist", "node config"),
        ({"invite": "secret.txt"}, "no file secret.txt", "node config"),
        ({"min-group": "3"}, "min_group must be a whole number", "node config"),
        ({"min-group": 5}, "min_group = 4", "pods of 5"),
        ({"Min_Group": 5}, "min_group = 4", "pods of 5"),
    ],
)
def test_a_node_that_cannot_join_says_why(nodes, tmp_path, caplog, config, owner_is_told, server_is_told):
    fleet = Fleet(nodes(config), load_job(digits.demo(tmp_path)).job, Journal())
    assert fleet.greet() == []
    (refusal,) = fleet.refusals.values()
    assert refusal.users_fault and server_is_told in refusal.reason and "secret" not in refusal.reason
    assert owner_is_told in caplog.text
