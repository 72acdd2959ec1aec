import os
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "rbridge"


def _run(*command, **options):
    """Return the output of a process, which must end well and by itself."""
    environment = os.environ | {"RETICULATE_PYTHON": sys.executable, "OPENBLAS_NUM_THREADS": "1"}
    environment |= options.pop("env", {})
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, env=environment, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def run():
    return _run


@pytest.fixture(scope="session")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    _run("R", "CMD", "build", SOURCE, cwd=folder)
    return next(folder.glob("addcomp_*.tar.gz"))


@pytest.fixture(scope="session")
def rscript(tarball, tmp_path_factory):
    """Run R code in a new process, with the package installed in a temporary library and attached."""
    library = tmp_path_factory.mktemp("library")
    _run("R", "CMD", "INSTALL", f"--library={library}", tarball)

    def evaluate(code, folder, **env):
        (folder / "script.R").write_text(f"library(addcomp)\n{code}")
        return _run("Rscript", "script.R", cwd=folder, env={"R_LIBS": str(library), **env})

    return evaluate
