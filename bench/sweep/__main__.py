"""Every feature, from little work to much, by command and from Python: python -m bench.sweep CLIP

CLIP is any video of a road, of a few seconds. The last lines say where a cost grows faster than its work.
"""

import argparse
import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from vehicle_det.cli.serving import prepare_process

prepare_process()

from bench import parts  # noqa: E402
from bench.sweep import daemon, files, workstation  # noqa: E402
from bench.sweep.rig import Rig  # noqa: E402

PARTS = {
    "commands": workstation.commands,
    "pictures": daemon.pictures,
    "sizes": daemon.sizes,
    "objects": daemon.objects,
    "cameras": daemon.cameras,
    "outputs": daemon.outputs,
    "files": files.measure,
    "data": workstation.data,
    "evaluation": workstation.evaluation,
    "models": workstation.models,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--most", type=int, default=5000, help="the largest number of pictures")
    arguments = parts.parse(parser, PARTS)
    logging.disable()
    with TemporaryDirectory() as scratch:
        rig = Rig(arguments.clip.resolve(), Path(scratch), arguments.most)
        failed = parts.run("sweep", PARTS, arguments, rig)
    print(*rig.gaps or ["No gap in the parts that ran."], sep="\n")
    parts.finish(failed)
