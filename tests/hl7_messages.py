"""HL7 messages for tests. Times are given as hours after midnight on 1 March 2024."""

from datetime import datetime, timedelta
from itertools import count

_control_ids = count(1)


def at(hours):
    return datetime(2024, 3, 1) + timedelta(hours=hours)


def segment(name, **fields):
    """`segment("PV1", f2="I")`. A number or a datetime is a time, and anything else is text."""
    cells = {int(key[1:]): cell for key, cell in fields.items() if cell is not None}
    times = {n: at(cell) for n, cell in cells.items() if isinstance(cell, int | float)}
    cells |= {
        n: f"{cell:%Y%m%d%H%M%S%z}"
        for n, cell in (cells | times).items()
        if isinstance(cell, datetime)
    }
    first = 2 if name == "MSH" else 1
    return "|".join([name, *(cells.get(n, "") for n in range(first, max(cells, default=0) + 1))])


def message(kind, sent, *segments, control=None, charset=None):
    header = segment(
        "MSH", f2="^~\\&", f3="LAB", f4="H", f7=sent, f9=kind,
        f10=control or f"m{next(_control_ids)}", f11="P", f12="2.5.1", f18=charset,
    )  # fmt: skip
    return "".join(line + "\r" for line in (header, *segments))


def obx(code, value, time=None, status="F", kind="NM", unit=None, **fields):
    return segment("OBX", f2=kind, f3=code, f5=str(value), f6=unit, f11=status, f14=time, **fields)


def oru(patient, sent, *segments, **header):
    return message("ORU^R01", sent, segment("PID", f3=patient), *segments, **header)


def adt(event, patient, sent, place=None, visit=None, admitted=None, discharged=None, kind="I"):
    pv1 = segment("PV1", f2=kind, f3=place, f19=visit, f44=admitted, f45=discharged)
    return message(f"ADT^{event}", sent, segment("PID", f3=patient), pv1)


def merge(old, survivor, sent):
    return message("ADT^A40", sent, segment("PID", f3=survivor), segment("MRG", f1=old))
