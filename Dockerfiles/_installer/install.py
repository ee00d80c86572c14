"""Install a folder's `conda.lock` and `requirements.lock` into a prefix.

Image builds and the local runtime both run this file, so they get the same packages.
"""

import argparse
import asyncio
import os
import subprocess
from pathlib import Path

import rattler
import uv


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
    command = [uv.find_uv_bin(), "pip", "install", "--no-config", "--no-deps", "--require-hashes"]
    # The root is read-only at run time, so uncompiled modules would be compiled on every import.
    command += ["--compile-bytecode", "--python", str(prefix / "bin/python"), "-r", str(lock)]
    if destination != prefix:
        command += ["--prefix", str(destination)]
    subprocess.run(command, check=True)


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
