"""Generate TPC-H tables with tpcgen-cli."""

import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from engine.errors import Error


def generate(folder: Path, scale: float, parts: int) -> None:
    """Fill `folder`, unless it exists. It appears only when it is whole."""
    if folder.exists():
        return
    program = shutil.which("tpcgen-cli", path=sysconfig.get_path("scripts")) or shutil.which(
        "tpcgen-cli"
    )
    if program is None:
        raise Error("generating data needs tpcgen-cli", hint="pip install tpcgen-cli")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        staged = Path(scratch, "tables")
        options = [f"--scale-factor={scale}", f"--parts={parts}", f"--output-dir={staged}"]
        subprocess.run([program, "tpch", "parquet", "--quiet", *options], check=True)
        staged.rename(folder)
