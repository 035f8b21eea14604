"""HTTP in front of the engine: requests go in, and JSON (`api`) or HTML (`pages`) comes out.

Each route declares who may call it, in the terms of `access`, and `identity` finds out who is
asking. Start reading at `app.create_app`.
"""
