"""The monitor without HTTP: request bodies go in, and risks and inbox items come out.

A body passes through `decoders` and `intake` into the store, and `scoring` raises its alarms.
`silence` and `behaviour` raise the other items as time passes. Start reading at `Monitor.ingest`.
"""
