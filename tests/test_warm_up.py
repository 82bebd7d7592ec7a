"""A camera must never wait for a kernel to compile."""

import subprocess
import sys

from harness.programs import ROOT

# In a process of its own, since the other tests compile kernels in this one.
SCRIPT = """
import sys
import houghtrack
from tracker.video.demo import DEMO
from tracker.warm_up import warm_up

def count():
    kernels = (each for module in list(sys.modules.values()) for each in list(vars(module).values()))
    return {each.__name__: len(each.signatures) for each in kernels if type(each).__name__ == "CPUDispatcher"}

model = houghtrack.Model.load()
warm_up([model], counts=False)
before, tracker = count(), houghtrack.Tracker(model)
ids = {track.id for n in range(60) for track in tracker.update(DEMO.render(n / 10), n / 10)}
print(len(ids) > 1, len(before) > 40, [name for name, number in count().items() if number > before[name]])
"""


def test_tracking_needs_no_kernel_that_the_warm_up_left_out(passing):
    printed = subprocess.run([sys.executable, "-c", SCRIPT], cwd=ROOT, capture_output=True, text=True)
    assert printed.stdout == "True True []\n", printed.stderr
