from tests.infer.tensorrt.machines import gpu, jetson, root  # noqa: F401
