"""A TCP proxy that delays as a distant network does, since a kernel may lack netem."""

import asyncio
import threading
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Self

Address = tuple[str, int]


class SlowNetwork:
    def __init__(self, routes: Mapping[Address, Address]) -> None:
        self.round_trip = 0.0
        self.connections: Counter[Address] = Counter()
        # The loop keeps only weak references to its tasks.
        self._tasks: set[object] = set()
        self._routes, self._loop = routes, asyncio.new_event_loop()

    def __enter__(self) -> Self:
        self._servers = [
            self._loop.run_until_complete(asyncio.start_server(partial(self._serve, own), *own))
            for own in self._routes
        ]
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        for server in self._servers:
            self._loop.call_soon_threadsafe(server.close)

    async def _serve(
        self, own: Address, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._tasks.add(asyncio.current_task())
        self.connections[own] += 1
        # TCP's own handshake.
        await asyncio.sleep(self.round_trip)
        with suppress(OSError):
            theirs = await asyncio.open_connection(*self._routes[own])
            await asyncio.gather(self._copy(reader, theirs[1]), self._copy(theirs[0], writer))
        writer.close()

    async def _copy(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await source.read(2**20):
                self._loop.call_later(self.round_trip / 2, sink.write, data)
        self._loop.call_later(self.round_trip / 2, sink.close)
