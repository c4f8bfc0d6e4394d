import json

import pytest

from umbel.client.home import DeviceHome
from umbel.protocol.errors import InputError


def run_in(path, run, **files):
    with DeviceHome(path) as home:
        home.enter(run)
        for name, content in files.items():
            home.put(name, content)


def earlier(path):
    return {str(f.relative_to(path / "earlier")): f.read_bytes() for f in path.glob("earlier/*/*")}


def test_a_home_keeps_its_identity_and_serves_one_process(tmp_path):
    with DeviceHome(tmp_path) as first, pytest.raises(InputError, match="Another Umbel process"):
        DeviceHome(tmp_path)
    with DeviceHome(tmp_path) as again:
        assert (again.name, again.lasting_key) == (first.name, first.lasting_key)
    with DeviceHome(tmp_path / "other") as other:
        assert other.name != first.name


def test_a_new_run_keeps_all_of_the_earlier_ones_files_once(tmp_path):
    run_in(tmp_path, b"1", checkpoint=b"a", model=b"first model")
    run_in(tmp_path, b"1", checkpoint=b"b")
    run_in(tmp_path, b"scoring", scores=b"s")
    assert earlier(tmp_path) == {}
    run_in(tmp_path, b"2", checkpoint=b"c")
    run_in(tmp_path, b"2", checkpoint=b"d", model=b"second model")
    assert earlier(tmp_path) == {"1/checkpoint": b"b", "1/model": b"first model"}
    run_in(tmp_path, b"3", model=b"third model")
    assert earlier(tmp_path)["2/model"] == b"second model"


def test_files_that_no_run_wrote_are_kept_too(tmp_path):
    (tmp_path / "model").write_bytes(b"mine")
    (tmp_path / "notes").write_bytes(b"also mine")
    run_in(tmp_path, b"1", model=b"new", notes=b"new")
    assert sorted(earlier(tmp_path).values()) == [b"also mine", b"mine"]


def test_a_default_home_stays_inside_its_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with DeviceHome(None, "../..") as home:
        assert home.folder.resolve().parent == tmp_path / ".umbel"


@pytest.mark.parametrize(("text", "cause"), [(json.dumps({"format": 99}), "Upgrade Umbel"), ("{", "damaged")])
def test_a_newer_or_damaged_home_is_refused_and_left_alone(tmp_path, text, cause):
    (tmp_path / "home.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        DeviceHome(tmp_path)
    assert (tmp_path / "home.json").read_text() == text
