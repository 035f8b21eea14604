"""The monitor without HTTP: request bodies go in, and risks and inbox items come out.

A body passes through `decoders`, `intake`, `future` and `corrections` into the store. `scoring`
keeps its risks, and raises the alarms that `alarms` allows.
`silence` and `behaviour` raise the other items as time passes. Start reading at `Monitor.ingest`.
"""
