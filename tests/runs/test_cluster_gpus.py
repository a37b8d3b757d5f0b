"""Which GPUs a Ray worker may see."""

import pytest

import moot
from tests.runs.test_cluster import cluster  # noqa: F401
from tests.support import sums

pytestmark = pytest.mark.slow


def test_a_worker_that_reserved_no_gpu_sees_none(cluster, hosted):  # noqa: F811
    def stop(transcript, tally):
        import os

        return f"sees {os.environ.get('CUDA_VISIBLE_DEVICES')!r}"

    found = moot.evaluate(sums(1), method="debate", stop=stop, ray=cluster, ray_workers=1, **hosted)
    assert [row["stop_reason"] for row in found.rows()] == ["sees ''"]
