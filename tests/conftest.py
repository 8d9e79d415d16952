import os
from pathlib import Path

import cv2
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
cv2.setNumThreads(1)


@pytest.fixture(scope="session")
def real_data():
    """A folder with kitti/, kitti-tracking/, bdd100k/, neu-det/, coco128/ and video/."""
    if not os.environ.get("VEHICLE_DET_DATA"):
        pytest.skip("VEHICLE_DET_DATA does not name a folder of real data")
    return Path(os.environ["VEHICLE_DET_DATA"])


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process, and returns its status, standard output and standard error."""
    from vehicle_det.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def small_kitti(tmp_path_factory):
    from tests.train.drawn import write_kitti

    return write_kitti(tmp_path_factory.mktemp("kitti"), train=16)
