"""How the command line spells the options that the library's messages name."""

# A repeatable flag takes one item, where its keyword takes them all.
_SINGULAR = {"ranges": "range", "attributes": "attribute"}


def as_flag(keyword: str, value: str) -> str:
    """A keyword and its Python value, which may be empty, as they are typed in a shell.

    >>> as_flag("max_rows", ""), as_flag("time_unit", '"hours"'), as_flag("live", "True")
    ('--max-rows', '--time-unit hours', '--live')
    """
    flag = "--" + _SINGULAR.get(keyword, keyword).replace("_", "-")
    return flag if value in ("", "True") else f"{flag} {value.strip(chr(34))}"
