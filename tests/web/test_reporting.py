"""A large report is made in a process of its own."""

import time

import pytest

from codebook.errors import InputError
from tests.events.support import crossing
from tests.reports.test_tables import write
from tracker.web import reporting


@pytest.fixture
def job(tmp_path):
    end = crossing(time.time(), type="end", path=[[0.1, 0.5], [0.9, 0.6]])
    own = write(tmp_path / "e.sqlite", [crossing(time.time(), line="आँगन"), end])
    return lambda form, **asked: reporting.Job(
        form, reporting.Query(**{"camera": "yard", "days": 2} | asked), {"": own}, own
    )


@pytest.mark.parametrize("form", ["csv", "heat"])
def test_it_is_the_same_from_either_process(job, form, monkeypatch):
    small = reporting.make(job(form))
    assert small != reporting.make(job(form, camera="hall"))
    monkeypatch.setattr(reporting, "LARGE", 1)
    monkeypatch.setattr(reporting, "FORMS", {})  # so that only the other process can make it
    assert reporting.make(job(form)) == small


def test_a_refusal_comes_back_and_frees_its_place(job, monkeypatch):
    monkeypatch.setattr(reporting, "LARGE", 1)
    for _ in range(reporting.MAX_PROCESSES + 1):
        with pytest.raises(InputError, match="too many periods"):
            reporting.make(job("chart", days=365))
