"""Reaching a Dask scheduler, or saying soon why it cannot be reached."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any

from enoughdata._errors import InputError

try:
    from distributed import Client, Security
    from distributed.comm import connect
except ImportError:
    raise InputError("A scheduler needs Dask. Install it with: pip install 'enoughdata[cluster]'") from None

_SECONDS_TO_CONNECT = 5.0
_EXAMPLE = "such as tcp://HOST:8786, which 'dask scheduler' prints as it starts"


@contextmanager
def connected(scheduler: Any) -> Iterator[Client]:
    """A client of the scheduler at an address. One that is given in its place stays open."""
    if isinstance(scheduler, Client):
        if scheduler.asynchronous or scheduler.status != "running":
            raise InputError(
                "The Dask client is closed or asynchronous. Give an open, blocking one, or an address."
            )
        yield scheduler
        return
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError(f"A scheduler is a Dask Client or an address, {_EXAMPLE}; got {scheduler!r}.")
    client = _connect(scheduler.strip())
    try:
        yield client
    finally:
        with suppress(OSError):
            client.close(timeout=_SECONDS_TO_CONNECT)


def _connect(address: str) -> Client:
    try:
        _knock(address)
        return Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, MemoryError) as error:  # Another protocol's reply reads as a message of absurd length.
        raise InputError(
            f"No Dask scheduler answers at {address}. Check that it runs and that no firewall is between, and "
            f"give its address (not the dashboard's), {_EXAMPLE}."
        ) from error
    except Exception as error:
        raise InputError(
            f"The scheduler {address!r} cannot be used: {error}. Give an address {_EXAMPLE}."
        ) from error


def _knock(address: str) -> None:
    """Shake hands within the time limit. A client would wait for ever on a port that accepts and says nothing."""
    answer: Future[None] = Future()

    async def shake_hands() -> None:
        try:
            async with asyncio.timeout(_SECONDS_TO_CONNECT):
                options = Security().get_connection_args("client")
                await (await connect(address, _SECONDS_TO_CONNECT, **options)).close()
            answer.set_result(None)
        except Exception as error:
            answer.set_exception(error)

    # A notebook's thread already has an event loop, and looking up a name cannot be cancelled.
    Thread(target=asyncio.run, args=[shake_hands()], daemon=True).start()
    answer.result()
