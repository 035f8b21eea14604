"""HL7 v2 over MLLP, which has neither a login nor encryption."""

import asyncio
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from anyio.to_thread import run_sync
from hl7.mllp import HL7StreamReader, HL7StreamWriter, InvalidBlockError, start_hl7_server
from starlette.datastructures import State

from forewarn.base.errors import LimitError
from forewarn.base.progress import log
from forewarn.service.engine import hl7_feed
from forewarn.service.engine.hl7_feed import LONGEST_MESSAGE

MOST_CONNECTIONS = 32
IDLE_SECONDS = 600  # for a whole message to arrive, or its ACK to be read


class MllpServer:
    def __init__(self, listener: socket.socket, state: State) -> None:
        """`state` is the web application's, with its monitor and its line of writers."""
        self._listener, self._state = listener, state
        self._server: asyncio.Server | None = None
        self._connections: dict[asyncio.Task[None], HL7StreamWriter] = {}
        host, port = listener.getsockname()[:2]
        log.info(f"MLLP listens on {host}, port {port}.")
        if not ip_address(host).is_loopback:
            log.warning(
                "MLLP has no login and no encryption: whoever can reach its port can change any "
                "patient's results. Let a firewall admit only the interface engine."
            )

    async def start(self) -> None:
        self._server = await start_hl7_server(
            self._accept, sock=self._listener, limit=LONGEST_MESSAGE + 1
        )

    async def stop(self) -> None:
        """A message that is being stored is finished first. Its sender will send it again."""
        if self._server:
            self._server.close()
        for writer in self._connections.values():
            writer.transport.abort()
        await asyncio.gather(*self._connections)

    def _accept(self, reader: HL7StreamReader, writer: HL7StreamWriter) -> None:
        if len(self._connections) >= MOST_CONNECTIONS:
            return writer.close()
        task = asyncio.create_task(self._converse(reader, writer))
        self._connections[task] = writer
        task.add_done_callback(self._connections.pop)

    async def _converse(self, reader: HL7StreamReader, writer: HL7StreamWriter) -> None:
        try:
            with suppress(asyncio.IncompleteReadError, OSError):  # TimeoutError among them
                while not writer.is_closing() and await self._answer_next(reader, writer):
                    pass
        finally:
            writer.transport.abort()

    async def _answer_next(self, reader: HL7StreamReader, writer: HL7StreamWriter) -> bool:
        """False if the connection must close, so that no later message overtakes this one.

        After a bad frame nothing more is read, which also stops a web page from posting here.
        """
        try:
            pieces = hl7_feed.pieces_of(await asyncio.wait_for(reader.readblock(), IDLE_SECONDS))
        except (InvalidBlockError, ValueError) as error:
            reason = f"an MLLP frame is past the limit of {LONGEST_MESSAGE >> 20} MB"
            if isinstance(error, InvalidBlockError):
                reason = "an MLLP frame does not start with the byte 0B"
            elif isinstance(error, LimitError):
                reason = str(error)
            await self._send(writer, await self._in_turn(hl7_feed.refuse, reason))
            return False
        for piece in pieces:
            answer = await self._in_turn(hl7_feed.receive, piece)
            await self._send(writer, answer.ack)
            if not answer.is_on_disk:
                return False
        return True

    async def _in_turn(self, work: Any, argument: object) -> Any:
        return await run_sync(work, self._state.monitor, argument, limiter=self._state.ingesting)

    async def _send(self, writer: HL7StreamWriter, ack: bytes) -> None:
        writer.writeblock(ack)
        await asyncio.wait_for(writer.drain(), IDLE_SECONDS)
