"""The bindings that the test extra installs. tests/deploy/checks/bindings.sh fetches the others."""

import pytest

from tests.infer.tensorrt import names
from tests.infer.tensorrt.doubles import tensorrt


@pytest.mark.parametrize(("double", "real"), [("bindings", "cuda.bindings.driver"), ("tensorrt", "tensorrt_rtx")])
def test_a_double_offers_only_what_is_real(double, real):
    pytest.importorskip(real)
    found = names.problems(double, real)
    assert len(found) > 25
    assert not {name: problem for name, problem in found.items() if problem}


def test_an_invented_name_or_signature_is_caught(monkeypatch):
    pytest.importorskip("tensorrt_rtx")
    monkeypatch.setattr(tensorrt.Builder, "build_engine", lambda self: None, raising=False)
    monkeypatch.setattr(tensorrt.IExecutionContext, "set_tensor_address", lambda self, memory, name: None)
    wrong = {name for name, problem in names.problems("tensorrt", "tensorrt_rtx").items() if problem}
    assert wrong == {"Builder.build_engine", "IExecutionContext.set_tensor_address"}
