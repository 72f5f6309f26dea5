"""Darpan works when installed outside its checkout. Its dependencies are borrowed from this environment."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import requests

from support.installation import EXAMPLES, Installation

CHECKOUT = EXAMPLES.parent


def pip(*arguments):
    subprocess.run(
        [sys.executable, "-m", "pip", *arguments, "-q", "--no-deps", "--no-index", "--no-build-isolation"], check=True
    )


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_run_and_up_work_from_an_installed_copy(tmp_path, origin):
    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    pip("wheel", "-w", tmp_path, CHECKOUT if origin == "wheel" else f"git+{CHECKOUT.as_uri()}")
    pip("--python", environment / "bin/python", "install", next(tmp_path.glob("darpan-*.whl")))
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    script = "import darpan, darpan_dagster, darpan_spark; print(darpan.__file__, darpan_dagster.__file__, darpan_spark.__file__)"
    found = subprocess.check_output([environment / "bin/python", "-c", script], cwd=tmp_path, text=True)
    assert [Path(each).parents[1] for each in found.split()] == [packages] * 3

    shutil.copytree(EXAMPLES / "orders", tmp_path, dirs_exist_ok=True)
    darpan = Installation(tmp_path)
    darpan.program = environment / "bin/darpan"
    assert darpan.spawn("save", "saved-run.yaml").wait() == 0
    assert darpan.spawn("run", "orders", "shop.json", "erp.csv", "--out", "report.html").wait() == 1, (
        darpan.log.read_text()
    )
    with darpan.up() as ui:
        assert len(ui.graphql("{ assetNodes { id } }")["assetNodes"]) == 8
        assert "password" in requests.get(ui.pages).text
    assert "12 differences" in (tmp_path / "report.html").read_text("utf-8")
