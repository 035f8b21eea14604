"""`compile`: every kernel now, so that no later run waits for one."""

import os
from pathlib import Path

from forewarn.api.rehearsals import REHEARSALS
from forewarn.base.compiling.ahead import Compilers
from forewarn.base.compiling.cache import Store, processors
from forewarn.base.compiling.loading import used
from forewarn.base.compiling.signatures import listed
from forewarn.base.errors import OptionError
from forewarn.base.parallel import thread_count
from forewarn.base.progress import holding_notes, log


def compile() -> Path:
    """Compile every feature, and return the folder that keeps the result.

    The code is made for this processor and for a generic one, so that a container image also
    starts at once on other machines. It is read even where it cannot be written.
    """
    if not (store := Store(compile)).writable:
        raise OptionError(
            f"Cannot write to {store.folders[0]}. Set NUMBA_CACHE_DIR to a folder that may be "
            "written in, both now and for later runs."
        )
    here, generic, *_ = processors()
    log.info("Compiling for this processor, and then for a generic one.")
    known = [signature for group in listed().values() for signature in group]
    Compilers(known, here, thread_count()).join()
    # The list only lets every core help. Using each feature is what shows that none is left out.
    with holding_notes():
        for rehearse in REHEARSALS.values():
            list(rehearse())
    folders = set()
    for processor in (here, generic):
        missing = [each for each, store in used.items() if not store.find(each, processor)]
        Compilers(missing, processor, thread_count()).join()
        for signature, store in used.items():
            if not (path := store.find(signature, processor)):
                raise OptionError(
                    f"Compiled code could not be kept in {store.folders[-1]}. Make room there, or "
                    "set NUMBA_CACHE_DIR to another folder."
                )
            folders.add(path.parent)
    return Path(os.path.commonpath(folders))
