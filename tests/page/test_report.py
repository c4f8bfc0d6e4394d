"""report.html, opened from its file in Chromium."""

import math

import pytest

from support.fleet import bench
from umbel.protocol.errors import UmbelError
from umbel.server import simulate
from umbel.server.job_file import load_job
from umbel.server.run_folder import RunFolder

pytestmark = pytest.mark.browser

PHONE = {"width": 360, "height": 740}
MARKUP = ["<script>alert(1)</script>", "</script><img src=x onerror=alert(1)>", "<!--<script>", "__proto__"]


def visit(page, folder):
    address = (folder / "report.html").as_uri()
    page.goto(address)
    page.expect("main").to_be_visible()
    assert page.asked == [address]


def tiles(page):
    figures = page.locator(".tile strong").all_inner_texts()
    return dict(zip(page.locator(".tile h3").all_inner_texts(), figures, strict=True))


def is_drawn(page, chart):
    """Whether its canvas has coloured pixels: the axes and grid are grey."""
    return page.locator(f"{chart} canvas").evaluate(
        """(canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
            .some((red, at, all) => at % 4 == 0 && all[at + 3] > 200 && all[at + 1] - red > 50)"""
    )


def fits_a_phone(page):
    page.set_viewport_size(PHONE)
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")


def test_a_cluster_run(page, tmp_path):
    fleet = bench(24, rounds=4, fault=lambda name, request: name == "d05" and hasattr(request, "shape"))
    with RunFolder(tmp_path, load_job({"model": "m", "devices": 24, "rounds": 4})) as folder:
        fleet.journal = folder
        folder.finish(fleet.run().strategy.outcome)
    visit(page, tmp_path)
    shown, last, clusters = tiles(page), folder.history[-1], folder.status["clusters"]
    assert shown["Round"] == "4 of 4" and shown["Accuracy"] == f"{folder.result['metrics']['accuracy']:.1%}"
    assert all(is_drawn(page, chart) for chart in ("#quality", "#loss", "#traffic"))
    page.expect("#quality .u-legend").to_contain_text(f"{last['accuracy']:.1%}")
    assert len(last["sat_out"]) == 3
    for name, why in last["sat_out"].items():
        page.expect(f"#sat-out .reason:has-text('{name}')").to_contain_text(why, ignore_case=True)

    page.expect("#clusters circle").to_have_count(24)
    page.expect("#clusters circle.out").to_have_count(3)
    for cluster in clusters:
        group = f"#clusters [data-centre={cluster['centre']}]"
        page.hover(f"{group} .sector")
        page.expect(group).to_have_class("chosen")
        targets = page.locator("#clusters .target").evaluate_all("all => all.map(g => g.dataset.centre)")
        assert targets and set(targets) == set(cluster["targets"])
        assert page.locator(f"{group} .arrows").get_attribute("d").count("Q") == len(targets)
        assert all(name in page.inner_text(".caption") for name in cluster["members"])
    fits_a_phone(page)


def test_a_vertical_simulation(page, tmp_path):
    run = simulate(demo="vertical", out=tmp_path, set={"epochs": 3}, quiet=True)
    visit(page, tmp_path)
    shown = tiles(page)
    assert (shown["Epoch"], shown["Rows matched"], shown["AUC"]) == (
        "3 of 3",
        "569",
        f"{run.metrics['auc']:.3f}",
    )
    page.expect("#parties li").to_contain_text(["10 encoded columns and the label", "20 encoded columns"])
    page.expect("#clusters").to_be_hidden()
    assert is_drawn(page, "#quality") and is_drawn(page, "#loss")
    fits_a_phone(page)


def test_a_prediction_run_shows_its_parties_and_no_curves(page, tmp_path):
    job = load_job({"model": "linear", "parties": ["a", "b"], "label_party": "a", "task": "predict"})
    with RunFolder(tmp_path, job) as folder:
        folder.show(rows={"a": 10, "b": 8}, rows_matched=5)
        folder.finish({"metrics": {}, "bytes_up": 999_999, "bytes_down": 0})
    visit(page, tmp_path)
    assert tiles(page) == {"Rows matched": "5", "Traffic": "1 MB"}
    page.expect("#parties li").to_contain_text(["(50.0%)", "(62.5%)"])
    page.expect("#loss").to_be_hidden()


def test_a_failed_simulation_says_why(page, tmp_path):
    with pytest.raises(UmbelError, match="diverged") as failure:
        simulate(demo="vertical", out=tmp_path, set={"learning_rate": 1e9}, quiet=True)
    visit(page, tmp_path)
    page.expect("#status").to_have_text("Failed")
    page.expect("#banner").to_have_text(str(failure.value))


def test_names_and_reasons_stay_text(page, tmp_path):
    job = load_job({"model": MARKUP[2], "classes": MARKUP})
    with pytest.raises(UmbelError), RunFolder(tmp_path, job, say=len) as folder:
        folder.record({"round": 1, "loss": math.nan, "sat_out": {n: n for n in MARKUP}, "notes": MARKUP})
        clusters = [{"centre": n, "members": [n], "contributors": [], "targets": MARKUP[:1]} for n in MARKUP]
        folder.show(connected=MARKUP, clusters=clusters)
        for text in MARKUP:
            folder.say(text)
        raise UmbelError(" ".join(MARKUP))
    visit(page, tmp_path)
    page.click("#job summary")
    for part in "#banner", "#devices", "#sat-out", "#messages", "#job":
        assert all(text in page.inner_text(part) for text in MARKUP), part
    page.click(".chips button:has-text('onerror')")
    page.expect(".caption").to_contain_text(f"Centre {MARKUP[1]}")
    assert page.locator("script").count() == 2 and not page.locator("img").count()

    # Behind that stands the policy, should the page ever be given markup after all.
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("() => { document.body.innerHTML = '<b>x</b>' }")
    page.close()
    page.faults.clear()


def test_a_thousand_devices_and_a_hundred_thousand_rounds(page, tmp_path):
    names = [f"pi-{number}" for number in range(1000)]
    clusters = [
        {
            "centre": names[n],
            "members": names[n::166],
            "contributors": names[n::166],
            "targets": [names[165 - n]],
        }
        for n in range(166)
    ]
    with RunFolder(tmp_path, load_job({"model": "m", "devices": 1000, "rounds": 100_000})) as folder:
        for n in range(1, 100_001):
            loss = 9 if n == 54_321 else 2 / n**0.2
            folder.record({"round": n, "loss": loss, "accuracy": 1 - 0.9 / n**0.2, "seconds": 3 * n})
        folder.show(step=100_000, steps=100_000, connected=names, clusters=clusters)
        folder.finish({})
    assert (tmp_path / "report.html").stat().st_size < 250_000
    visit(page, tmp_path)
    assert tiles(page)["Training time"] == "3 d 11 h" and is_drawn(page, "#loss")
    page.expect("#loss h2").to_contain_text("every 256 rounds")
    page.expect("#clusters circle").to_have_count(1000)
    fits_a_phone(page)
    page.fill("#devices input", "PI-999")
    page.click(".chips button")
    page.expect(".caption").to_contain_text("Centre pi-3 · targets pi-162")
