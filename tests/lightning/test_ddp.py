import torch

from tests.helpers import run_python
from tests.lightning import ddp_jobs


def test_two_processes_give_the_one_process_result(tmp_path):
    run_python(ddp_jobs.__file__, tmp_path, cwd=tmp_path)
    expected = {name: ddp_jobs.run(name, 1) for name in ddp_jobs.JOBS}
    for rank in (0, 1):
        found = torch.load(tmp_path / f"{rank}.pt", weights_only=True)
        torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-6, equal_nan=True)
