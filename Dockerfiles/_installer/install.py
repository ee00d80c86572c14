"""Install a folder's `conda.lock` and `requirements.lock` into a prefix.

Image builds and the local runtime both run this file, so they get the same packages.
"""

import argparse
import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import rattler
import uv

# Test suites and C++ headers are half of the files, and some storage drivers walk every file at
# every build step.
WITH_TESTS = "matplotlib mpl_toolkits networkx numba pandas scipy sklearn statsmodels sympy"
UNUSED = [f"{name}/**/tests" for name in WITH_TESTS.split()]
UNUSED += ["nvidia/*/include", "tensorflow/include", "torch/include"]


def conda_record(line: str, channel: rattler.Channel) -> rattler.RepoDataRecord:
    path, sha256 = line.split()
    subdir, file_name = path.split("/")
    name, version, build = file_name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    package = rattler.PackageRecord(
        name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256)
    )
    return rattler.RepoDataRecord(package, file_name, channel.base_url + path, channel.base_url)


def install_conda(lock: Path, prefix: Path) -> None:
    channel = rattler.Channel(os.environ.get("SCZOO_CONDA_CHANNEL") or "conda-forge")
    records = [conda_record(line, channel) for line in lock.read_text().splitlines()]
    client = rattler.Client.default_client()
    print(f"Installing {len(records)} conda packages", flush=True)
    asyncio.run(rattler.install(records, prefix, show_progress=False, client=client))


def install_wheels(lock: Path, prefix: Path, destination: Path) -> None:
    python = prefix / "bin/python"
    command = [uv.find_uv_bin(), "pip", "install", "--no-config", "--no-deps", "--require-hashes"]
    command += ["--python", str(python), "--prefix", str(destination), "-r", str(lock)]
    subprocess.run(command, check=True)
    libraries = next(destination.glob("lib/python3.??/site-packages"))
    for pattern in UNUSED:
        for folder in list(libraries.glob(pattern)):
            shutil.rmtree(folder, ignore_errors=True)
    # The root is read-only at run time, so uncompiled modules would be compiled on every import.
    # A module in another Python's syntax fails here, and is one that nothing imports.
    print("Compiling modules", flush=True)
    subprocess.run([python, "-m", "compileall", "-qq", "-j0", libraries.parent], check=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locks", type=Path, help="folder that holds the lock files")
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--wheels-into", type=Path, help="keep the wheels apart from the prefix")
    arguments = parser.parse_args()
    if (lock := arguments.locks / "conda.lock").exists():
        install_conda(lock, arguments.prefix)
    if (lock := arguments.locks / "requirements.lock").exists():
        install_wheels(lock, arguments.prefix, arguments.wheels_into or arguments.prefix)


if __name__ == "__main__":
    main()
