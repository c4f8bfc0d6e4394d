import json

import pytest

from umbel.protocol.errors import InputError
from umbel.server.job_file import load_job
from umbel.server.run_folder import RunFolder

JOB = load_job({"model": "m", "rounds": 5})


def interrupted(path):
    with RunFolder(path, JOB) as folder:
        folder.record({"round": 1})
        folder.save({"rounds": 1})
        folder.record({"round": 2})
    with (path / "history.jsonl").open("a") as history:
        history.write('{"round": 3, "lo')
    return folder


def test_a_resumed_run_has_the_history_that_its_checkpoint_covers(tmp_path):
    before = interrupted(tmp_path)
    with RunFolder(tmp_path, JOB) as folder:
        assert (folder.run, folder.checkpoint, folder.history) == (before.run, {"rounds": 1}, [{"round": 1}])
    assert (tmp_path / "history.jsonl").read_text() == '{"round": 1}\n'


def test_another_job_does_not_resume_it(tmp_path):
    interrupted(tmp_path)
    with pytest.raises(InputError, match="holds a run with rounds = 5, and this job has 6"):
        RunFolder(tmp_path, load_job({"model": "m", "rounds": 6}))


def test_a_run_that_never_got_going_gives_way_to_a_corrected_job(tmp_path):
    with pytest.raises(InputError), RunFolder(tmp_path, JOB):
        raise InputError("a wrong setting")
    assert json.loads((tmp_path / "result.json").read_text())["status"] == "failed"
    with RunFolder(tmp_path, load_job({"model": "other"})) as folder:
        assert not folder.resumed and not (tmp_path / "result.json").exists()


def test_two_processes_cannot_share_it(tmp_path):
    with RunFolder(tmp_path, JOB), pytest.raises(InputError, match="Another Umbel process"):
        RunFolder(tmp_path, JOB)


def test_a_newer_format_is_refused(tmp_path):
    interrupted(tmp_path)
    run = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(run | {"format": 99}))
    with pytest.raises(InputError, match="Upgrade Umbel"):
        RunFolder(tmp_path, JOB)
