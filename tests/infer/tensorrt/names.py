"""Holds a double to the real module: `python -m tests.infer.tensorrt.names DOUBLE MODULE`."""

import inspect
import re
import sys
from enum import Enum
from importlib import import_module


def compare(double, real, home, prefix=""):
    """Yields each public name of the double, with what is wrong with it or None."""
    for name, ours in vars(double).items():
        if name.startswith("_") or (inspect.ismodule(double) and getattr(ours, "__module__", None) != home):
            continue
        if not hasattr(real, name):
            yield prefix + name, "does not exist"
        elif inspect.isclass(ours) and issubclass(ours, Enum):
            for member in ours:
                yield f"{name}.{member.name}", None if hasattr(getattr(real, name), member.name) else "does not exist"
        elif inspect.isclass(ours):
            yield from compare(ours, getattr(real, name), home, f"{name}.")
        else:
            yield prefix + name, _signature_problem(name, ours, getattr(real, name))


def _signature_problem(name, ours, real):
    """Compiled functions give their signatures in their docstrings only. Boost's, in pycuda, have no names."""
    overloads = re.findall(rf"^\s*(?:\d+\. )?{name}\((?! )(.*?)\)(?: ->.*)?$", getattr(real, "__doc__", "") or "", re.M)
    if not inspect.isfunction(ours) or not overloads:
        return None
    wanted = [each for each in inspect.signature(ours).parameters if each != "self"]
    for overload in overloads:
        parameters = [each for each in re.sub(r"\[.*?\]|\(.*?\)", "", overload).split(", ") if each]
        parameters = [each for each in parameters if not each.startswith("self")]
        names = [re.split("[:=]", each)[0].split()[-1] for each in parameters]
        if names[: len(wanted)] == wanted and all("=" in each for each in parameters[len(wanted) :]):
            return None
    return f"takes {' or '.join(overloads)}, not {wanted}"


def problems(double_name, real_name):
    double = import_module(f"tests.infer.tensorrt.doubles.{double_name}")
    return dict(compare(double, import_module(real_name), double.__name__))


if __name__ == "__main__":
    found = problems(*sys.argv[1:])
    wrong = [f"{name} {problem}" for name, problem in found.items() if problem]
    print(*wrong, f"{sys.argv[2]}: {len(found) - len(wrong)} of {len(found)} names agree", sep="\n")
    sys.exit(bool(wrong))
