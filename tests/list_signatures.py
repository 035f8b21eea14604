"""Writes base/compiling/signatures.json from what the rehearsals call: `make signatures`."""

import json
import logging

from forewarn.api.rehearsals import REHEARSALS
from forewarn.base.compiling.loading import used
from forewarn.base.compiling.signatures import LIST, listed, resolved

OUT_OF_DATE = "Give the kernel one signature, or rehearse this use. Then run `make signatures`."


def forget_kernels():
    """So that `used` will show every kernel that is called from here on."""
    for signature in used:
        resolved(signature)[0]._reset_overloads()
    used.clear()


def unlisted():
    return used.keys() - {signature for group in listed().values() for signature in group}


def signatures_of(rehearse):
    """The main command's largest come first, since its own process starts with the small ones."""
    forget_kernels()
    steps = rehearse()
    next(steps)
    first = sorted(used, key=lambda signature: (-used[signature].code_size, signature))
    list(steps)
    return first + sorted(used.keys() - first)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    groups = [
        f"{json.dumps(name)}: [\n" + ",\n".join(signatures_of(rehearse)) + "\n]"
        for name, rehearse in REHEARSALS.items()
    ]
    LIST.write_text("{\n" + ",\n".join(groups) + "\n}\n")
