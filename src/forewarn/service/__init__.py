"""The live monitor: events come in over HTTP, and risks and an inbox for review come out.

`web` calls `engine`, which calls `store`. `server` starts the three, and `replay` and `demo` are
clients. Start reading at `Monitor.ingest` in `engine.monitor`.
"""
