from contextlib import ExitStack, closing

import numpy as np
import pytest

from codebook.model import Model
from tests.support import PASSING, STANDING, RtspServer, Running, encode, film, succeed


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


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def run(stack, tmp_path, passing):
    return lambda *arguments, **options: stack.enter_context(closing(Running(tmp_path, *arguments, **options)))


@pytest.fixture
def rtsp(stack, tmp_path):
    return lambda password=None: stack.enter_context(closing(RtspServer(tmp_path, password)))


@pytest.fixture
def random(request):
    return np.random.default_rng(request.param)
