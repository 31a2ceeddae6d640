"""Export and import as JSON Lines: a header, one line a run, and an end line that counts them."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from redis_store import fields
from redis_store.errors import InvalidInputError
from redis_store.operations import backup_format
from redis_store.operations.backup_format import VERSION, End, Header, Line, RunLine
from redis_store.operations.reports import Progress, TextSink
from redis_store.operations.scanning import scan
from redis_store.storage.keys import Keyspace, Partition, Tenant
from redis_store.store.backend import Backend
from redis_store.transport.wires import Argument

_STEP_ARGUMENTS = 2000
_STEP_BYTES = 1 << 20


async def export(
    backend: Backend, only: Tenant | None, out: TextSink, progress: Progress | None
) -> int:
    def write(lines: list[dict[str, Any]]) -> None:
        out.write(b"".join([to_json(line) + b"\n" for line in lines]).decode())

    await backend.open()
    write([{"type": "redis-store export", "version": VERSION}])
    count = 0
    async for tenant in _tenants(backend, only):
        after: bytes | None = b""
        while after is not None:
            after, *found = await backend.run("export", tenant, after)
            write([backup_format.exported_run(tenant, item) for item in found])
            count += len(found)
            if progress:
                progress(len(found))
    write([{"type": "end", "runs": count}])
    return count


async def _tenants(backend: Backend, only: Tenant | None) -> AsyncIterator[Tenant]:
    if only:
        yield only
        return
    keyspace = await backend.open()
    for partition in keyspace.partitions:
        seen: set[bytes] = set()  # a scan may repeat
        async for flat in scan(backend.link, partition, ("HSCAN", partition.key("tenants"))):
            for name in sorted(set(flat[1::2]) - seen):
                yield keyspace.tenant(name.decode())
            seen.update(flat[1::2])


async def restore(backend: Backend, lines: Iterable[str | bytes], progress: Progress | None) -> int:
    if isinstance(lines, str | bytes):
        raise InvalidInputError("lines: must be an open file or a list of lines")
    link, added = backend.link, 0
    for step, count in _steps(await backend.open(), fields.items("lines", lines)):
        calls = [link.script("import", partition, *given) for partition, given in step.items()]
        added += sum(map(int, await link.all(calls)))
        if progress:
            progress(count)
    return added


def _steps(
    keyspace: Keyspace, lines: Iterator[str | bytes]
) -> Iterator[tuple[dict[Partition, list[Argument]], int]]:
    """Every run before a bad line is imported, so that its message can say so."""
    step: defaultdict[Partition, list[Argument]] = defaultdict(list)
    count = arguments = size = 0
    try:
        for number, length, line in _run_lines(lines):
            tenant = keyspace.tenant(line.run.tenant_id)
            given = fields.check(
                f"line {number}", lambda run: backup_format.import_arguments(*run), (tenant, line)
            )
            step[tenant.partition] += given
            count, arguments, size = count + 1, arguments + len(given), size + length
            if arguments >= _STEP_ARGUMENTS or size >= _STEP_BYTES:
                yield step, count
                step, count, arguments, size = defaultdict(list), 0, 0, 0
    except (InvalidInputError, UnicodeError) as error:
        yield step, count
        raise InvalidInputError(
            f"{error}. Any runs before that are imported, and the import can be repeated"
        ) from None
    yield step, count


@cache
def _parser() -> TypeAdapter[Header | RunLine | End]:
    return TypeAdapter(Line)


def _run_lines(lines: Iterator[str | bytes]) -> Iterator[tuple[int, int, RunLine]]:
    """Each run with its line's number and length. Exports may follow one another."""
    count: int | None = None  # None outside an export
    last = 0
    for number, given in enumerate(lines, 1):
        text = given.encode(errors="surrogateescape") if isinstance(given, str) else given
        text = text.removeprefix("\ufeff".encode()).strip()
        if not text:
            continue
        last = number
        try:
            line = fields.check("", _parser().validate_json, text)
        except InvalidInputError as error:
            hint = "an export begins with its header, in UTF-8: " if count is None else ""
            cut = " (the file may be truncated)" if "EOF while" in str(error) else ""
            raise InvalidInputError(f"line {number}: {hint}{error}{cut}") from None
        if fault := _out_of_place(line, count):
            raise InvalidInputError(f"line {number}: {fault}")
        if isinstance(line, RunLine):
            count = (count or 0) + 1
            yield number, len(text), line
        else:
            count = 0 if isinstance(line, Header) else None
    if not last:
        raise InvalidInputError("the file is empty")
    if count is not None:
        raise InvalidInputError(f"the file is truncated: it has no end line after line {last}")


def _out_of_place(line: Header | RunLine | End, count: int | None) -> str | None:
    if isinstance(line, Header):
        if line.version != VERSION:
            return f"export version {line.version} needs a newer redis-store"
        return None if count is None else "the export before this header is truncated"
    if count is None:
        return "an export begins with its header"
    if isinstance(line, End) and line.runs != count:
        return f"the export had {line.runs} runs, but the file holds {count}"
    return None
