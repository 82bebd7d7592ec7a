from contextlib import ExitStack, closing

import numpy as np
import pytest

from codebook.detection.model import Model
from harness.daemon import Running
from harness.programs import succeed
from harness.servers import RtspServer
from harness.videos import PASSING, STANDING, encode, film


@pytest.fixture(scope="session")
def person():
    return Model.load()


@pytest.fixture(scope="session")
def passing(tmp_path_factory):
    """A video of somebody who walks from left to right. Tracking it once also fills the kernels' cache."""
    path = encode(tmp_path_factory.mktemp("videos") / "passing.mp4", film(PASSING))
    succeed("track", path)
    return path


@pytest.fixture(scope="session")
def standing(passing):
    return encode(passing.with_name("standing.mp4"), film(STANDING))


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    """No test touches the user's own state."""
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "state"))
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path))


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def run(stack, tmp_path, passing):
    return lambda *arguments, **options: stack.enter_context(closing(Running(tmp_path, *arguments, **options)))


@pytest.fixture
def rtsp(stack, tmp_path):
    return lambda password=None, **more: stack.enter_context(closing(RtspServer(tmp_path, password, **more)))


@pytest.fixture
def random(request):
    return np.random.default_rng(request.param)
