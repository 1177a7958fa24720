import pytest

from lowres.utils.hardware import has_gpu


@pytest.fixture(scope="module", autouse=True)
def _require_gpu(request):
    if not has_gpu():
        (pytest.fail if request.config.getoption("--gpu") else pytest.skip)("there is no GPU")
