"""A real scheduler and two worker processes, all on loopback."""

import os
import signal
from pathlib import Path

import pytest
from batch.running import MODEL, coin, each, outputs, run, write

from bayesspec.batch.options import Refused

distributed = pytest.importorskip("distributed")


def test_workers_without_the_files_give_the_same_bytes_though_one_is_killed(tmp_path):
    for y in range(6):
        coin(f"specs/{y}.yaml", y)
    write("specs/filed.yaml", f"{MODEL}data: each.csv\n")
    write("specs/absent.yaml", f"{MODEL}data: nowhere.csv\n")
    rows = "g,n,y\n" + "".join(f"{k % 9},{k + 5},3\n" for k in range(20))
    each(rows, "g", MODEL.replace("Beta(2, 20)", "LogitNormal(0, 1)"))
    run(out=Path("local"))
    (elsewhere := tmp_path / "elsewhere").mkdir()

    def arrange():
        """The specs' relative paths now lead nowhere, and the first to take spec 3 dies."""
        from bayesspec import api

        os.chdir(elsewhere)
        solve = api.solve_job

        def faulty(document, job, *rest):
            if document.name == "3" and not os.path.exists("killed"):
                Path("killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return solve(document, job, *rest)

        api.solve_job = faulty

    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(elsewhere),
    ) as cluster:
        with distributed.Client(cluster) as client:
            client.register_worker_callbacks(arrange)
        run(scheduler=cluster.scheduler_address, jobs=None)
    assert (elsewhere / "killed").exists()
    assert outputs() == outputs("local")


def test_an_address_that_names_no_protocol_is_refused():
    coin("specs/a.yaml")
    with pytest.raises(Refused, match="cannot reach"):
        run(scheduler="nonsense://127.0.0.1")
