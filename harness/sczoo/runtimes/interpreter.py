"""Tell which packages the interpreter of `SCZOO_PYTHON` holds."""

import os
import subprocess

from sczoo.errors import UnavailableError
from sczoo.hashing import hash_json

# The folders' names hold each package's version, and listing them takes no import.
LIST_PACKAGES = """
import glob, os, sys
print(sys.version_info[:3])
for folder in sys.path:
    print(*map(os.path.basename, glob.glob(glob.escape(folder) + "/*.*-info")), sep="\\n")
"""


def hash_of_packages() -> str:
    interpreter = os.environ["SCZOO_PYTHON"]
    # Isolated, because a run sees neither PYTHONPATH nor the user's own site-packages.
    listed = subprocess.run(
        [interpreter, "-I", "-c", LIST_PACKAGES],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if listed.returncode:
        raise UnavailableError(f"SCZOO_PYTHON names {interpreter}, which does not run Python.")
    return hash_json(sorted(listed.stdout.split()))
