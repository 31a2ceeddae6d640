"""The commands that keep running: the worker and the web server."""

import asyncio
import logging
import os
import pkgutil
import signal
import sys
from datetime import timedelta
from pathlib import Path
from types import ModuleType

import click

from redis_store import AsyncWorker, ConfigurationError, Inbox, Worker
from redis_store.cli.settings import (
    connection_options,
    duration,
    open_store,
    refuse_tenant,
    store_arguments,
)

log = logging.getLogger("redis_store.worker")


def _load_worker(target: str) -> Worker | AsyncWorker:
    sys.path.insert(0, os.getcwd())
    try:
        found = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise click.UsageError(f"cannot load {target}: {error}") from None
    found = found() if callable(found) else found
    if not isinstance(found, Worker | AsyncWorker):
        raise click.UsageError(f"{target} is not a worker, nor a function that returns one")
    return found


async def _run_async(worker: AsyncWorker) -> None:
    try:
        await worker.run()
    finally:
        await worker.inbox.store.aclose()


@click.command()
@click.argument("target", metavar="[MODULE:ATTRIBUTE]", required=False)
@click.option("--retention", type=duration, help="How long closed runs are kept. [default: 30d]")
@connection_options
def worker(target: str | None, retention: timedelta | None) -> None:
    """Run your Worker or AsyncWorker, or one that only expires and purges.

    Your worker brings its own store and settings. SIGTERM lets running handlers finish; a second
    signal ends the process at once.
    """
    refuse_tenant("worker")
    if target and (retention is not None or click.get_current_context().obj):
        raise click.UsageError(
            f"{target} brings its own store and settings, so it takes no options"
        )
    if target:
        chosen = _load_worker(target)
    else:
        inbox = Inbox(open_store())
        chosen = Worker(inbox) if retention is None else Worker(inbox, retention=retention)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        chosen.stop()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    log.info("the worker is running")
    if isinstance(chosen, Worker):
        chosen.run()
    else:
        asyncio.run(_run_async(chosen))
    log.info("the worker has stopped")


def web_support() -> ModuleType:
    try:
        from redis_store.cli import web
    except ModuleNotFoundError as error:
        raise ConfigurationError(f"this needs the extra 'http' of redis-store: {error}") from None
    return web


port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any."
)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@port_option
@click.option(
    "--tokens",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    envvar="REDIS_STORE_TOKENS",
    help="A TOML file of callers. Without it, one token is made for --tenant. [REDIS_STORE_TOKENS]",
)
@connection_options
def serve(host: str, port: int, tokens: Path | None) -> None:
    """Serve the HTTP API and the web page."""
    asyncio.run(web_support().serve(store_arguments(), host, port, tokens))


COMMANDS = [worker, serve]
