"""The operator's page of a real `umbel serve`, with real devices, in Chromium."""

import re
import signal

import pytest

from support.deployment import Deployment
from umbel.server.simulation import digits, vertical

pytestmark = pytest.mark.browser

MARKUP = "<script>alert(1)"


@pytest.fixture
def deployment(tmp_path):
    with Deployment(tmp_path / "deployment") as deployment:
        deployment.token = (deployment.server_home / "operator-token").read_text().strip()
        yield deployment
        logs = "".join(process.log for process in deployment.processes)
        assert deployment.token not in logs and "Traceback" not in logs, logs
        assert deployment.token not in (deployment.out / "report.html").read_text()


def address_in_log(server):
    server.wait_for("operator-token")
    return re.search(r"https://\S+/operator", server.log)[0]


def test_a_cluster_run_from_the_wait_to_an_interruption(page, deployment, tmp_path):
    settings = "devices=4", "min_group=1", "rounds=100000", "local_steps=200"
    server = deployment.serve(digits.demo(tmp_path), *(f"--set={setting}" for setting in settings))
    address = address_in_log(server)
    policy = page.goto(address).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy

    page.fill("#token", "not the tökén")
    page.keyboard.press("Enter")
    page.expect("#banner").to_have_text("That is not this server's token.")
    page.expect("main").to_be_hidden()
    page.fill("#token", deployment.token)
    page.keyboard.press("Enter")
    page.expect("#banner").to_have_text("Waiting for 4 more of the job's 4 devices.")

    names = [MARKUP, "pi-1", "pi-2", "pi-3"]
    for name in names:
        deployment.join(name, tmp_path / "train.csv", "--min-group", "1")
    page.expect("#status").to_have_text("Training")
    page.expect(".chips button").to_have_text(names)
    page.expect("#clusters circle").to_have_count(4)
    page.expect(".tile:has-text('Time left') strong").to_have_text(re.compile(r"\d+ (d|h|min)"))
    page.expect("#loss .u-legend").not_to_have_text(page.text_content("#loss .u-legend"))

    deployment.devices["pi-2"].kill()
    page.expect(".chips button:has(.away)").to_have_text("pi-2")
    page.expect(".tile:has-text('Connected') strong").to_have_text("3 of 4")
    page.expect("#sat-out").to_contain_text("pi-2")

    page.click("#pause")
    held, rounds = page.inner_text("#tiles"), len(deployment.history)
    page.wait_for_timeout(1500)  # in which a live page would have changed
    deployment.wait_for_history(rounds + 1)
    assert page.inner_text("#tiles") == held
    page.reload()  # which keeps the token, and goes live again
    page.expect("#status").to_have_text("Training")

    server.signal(signal.SIGTERM)
    page.expect("#status").to_have_text("Interrupted")
    assert server.wait() == 1
    assert all(url.startswith(address) and deployment.token not in url for url in page.asked)
    page.goto((deployment.out / "report.html").as_uri())
    page.expect("#status").to_have_text("Interrupted")
    page.expect("#devices").to_contain_text(MARKUP)


def test_a_vertical_run_through_a_restart_of_the_server_to_its_end(page, deployment, tmp_path):
    job = vertical.demo(tmp_path)
    address = address_in_log(deployment.serve(job))
    deployment.join("clinic", tmp_path / "clinic.csv")
    page.goto(f"{address}#{deployment.token}")
    page.expect("#banner").to_have_text("Waiting for lab.")
    page.expect("#parties li p").to_have_text(["clinicconnected", "labnot connected"])
    assert page.url == address

    deployment.server.kill()
    page.expect("#status").to_have_text("No answer")
    deployment.serve(job)
    page.expect("#status").to_have_text("Waiting")
    deployment.join("lab", tmp_path / "lab.csv")
    page.expect("#status").to_have_text("Finished")
    result = deployment.finish()
    page.expect(".tile:has-text('AUC') strong").to_have_text(f"{result['metrics']['auc']:.3f}")
    page.expect("#parties li").to_contain_text(["569 of its 569 rows matched"] * 2)
