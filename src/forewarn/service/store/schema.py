"""The database's tables. A release adds a migration and never edits one, so old files upgrade.

The files in `migrations` whose names begin with the same number make up one version. Times in the
data are ticks, as in `base.clock`. Times by this machine's clock, which have the type REAL, are
seconds since 1970.
"""

from itertools import groupby
from pathlib import Path

APPLICATION_ID = int.from_bytes(b"fwrn")


def _version(path: Path) -> int:
    return int(path.stem.partition("-")[0])


_FILES = sorted(Path(__file__).parent.glob("migrations/*.sql"), key=lambda p: (_version(p), p.stem))
MIGRATIONS = [
    "".join(path.read_text("utf-8") for path in paths) for _, paths in groupby(_FILES, _version)
]
