import json
import os
import subprocess
import sys
from pathlib import Path

import astragal
import pytest

os.environ["MPLBACKEND"] = "agg"
ROOT = Path(__file__).parents[2]
DEVICES = [device.device for device in astragal.devices() if not device.get("problem")]
assert len(DEVICES) > 1 or os.environ.get("ASTRAGAL_REQUIRE_GPU") != "1", "there is no GPU"


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def examples(monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    monkeypatch.syspath_prepend(ROOT / "examples" / "python")


def program(*words):
    """The JSON of the program, on the CPU."""
    flags = ["--json"] + ([] if words[0] == "predict" else ["--device", "cpu"])
    done = subprocess.run([sys.executable, "-m", "astragal", *map(str, words), *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
