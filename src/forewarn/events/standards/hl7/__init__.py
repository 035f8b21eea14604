"""HL7 v2 messages, from files or in hand, as events, outcomes or stays.

`messages.py` splits and parses them, and `contents.py` says what one holds, with `results.py` for
its OBX segments and `visits.py` for admissions and merges. `tables.py` joins those of many files,
and `acknowledgements.py` answers one.
"""

import gzip
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from forewarn.events.formats.files import stem_and_suffix

_HEADER = re.compile(rb"\W*(?:MSH|FHS|BHS)([^\w\s])[^\w\s]{2,5}\1")


def is_hl7(paths: Sequence[Path]) -> bool:
    if any(stem_and_suffix(path)[1] == ".hl7" for path in paths):
        return True
    opener = gzip.open if paths[0].suffix.lower() == ".gz" else open
    # Any fault of the file is for its reader to explain.
    with suppress(OSError, EOFError, zlib.error):
        if paths[0].is_file():
            with opener(paths[0], "rb") as file:
                return bool(_HEADER.match(file.read(200).replace(b"\0", b"")))
    return False
