"""`vehicle-det engine`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from vehicle_det.cli.options import parse_size

command = typer.Typer(help="Manage TensorRT engines.", no_args_is_help=True, rich_markup_mode=None)


@command.command()
def build(
    model: Annotated[str | None, typer.Option("--model", metavar="MODEL", help="A shipped name, or a path.")] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="The camera's frame size [default: 1280x720]")] = None,
    cuda: Annotated[str | None, typer.Option(metavar="bindings|pycuda", help="The CUDA provider.")] = None,
    config: Annotated[Path | None, typer.Option(help="Take what is not given here from the daemon's config.")] = None,
) -> None:
    """Build each camera's engine, unless the cache has it, and compare it with the CPU. Prints the paths."""
    from vehicle_det.infer.detector import network_hw
    from vehicle_det.infer.selection import select
    from vehicle_det.infer.tensorrt.cache import path_of
    from vehicle_det.infer.tensorrt.engines import Engines
    from vehicle_det.stream.config import Config, load_config
    from vehicle_det.stream.gstreamer import CAMERA_HW

    settings = load_config(config) if config else Config()
    if settings.detector.backend == "onnxruntime":
        typer.echo(f"{config} chooses the backend onnxruntime, which needs no engine", err=True)
        return
    configured = [camera.size[::-1] if camera.size else CAMERA_HW for camera in settings.cameras]
    frames_hw = [parse_size(size)] if size else configured or [CAMERA_HW]
    provider: Any = cuda or settings.detector.cuda  # `select` checks it
    file = select(model or settings.detector.model, "tensorrt", provider)[1]
    engines = Engines(file, provider)
    for input_hw in dict.fromkeys(network_hw(file.spec, frame_hw) for frame_hw in frames_hw):
        with closing(engines.runner(input_hw)) as runner:
            typer.echo(
                f"tensorrt {engines.library.version} {file.spec.precision} on {engines.gpu.name},"
                f" {'with' if runner.has_graph else 'without'} a CUDA graph;"
                f" it disagrees with the CPU by {engines.recheck(runner):.4f}",
                err=True,
            )
        print(path_of(engines.key(input_hw)))
