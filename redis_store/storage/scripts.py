"""Loads the Lua scripts, and knows the reasons for which they refuse."""

import re
from functools import cache
from hashlib import sha1
from pathlib import Path

from redis_store.errors import StoreError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the scripts inside the package; a checkout keeps them beside it.
_LUA = _PACKAGE / "lua" if (_PACKAGE / "lua").is_dir() else _PACKAGE.parent / "lua"
_INCLUDE = re.compile(r"^--#include (\w+)$", re.MULTILINE)
_COMMENT = re.compile(r"^ *--.*\n", re.MULTILINE)
_FUNCTION = re.compile(r"^local function (\w+)\((?:.* end\n|(?:.*\n)+?end\n)", re.MULTILINE)


class RefusedError(StoreError):
    """A script's refusal. The operation that ran the script turns it into a public error."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        _, self.reason, self.detail = message.split(" ", 2)


def _without_unused(code: str) -> str:
    """The server makes each function anew on every call, so one that is not used costs time."""
    for function in reversed(list(_FUNCTION.finditer(code))):
        if not re.search(rf"\b{function[1]}\b", code[function.end() :]):
            code = code[: function.start()] + code[function.end() :]
    return code


class Script:
    """A file of lua/ with its includes in place, each once.

    One whose header begins with "Reads" is run read-only, which the server enforces.
    """

    def __init__(self, name: str) -> None:
        included: set[str] = set()

        def expand(path: Path) -> str:
            return _INCLUDE.sub(lambda match: include(match[1]), path.read_text(encoding="utf-8"))

        def include(part: str) -> str:
            if part in included:
                return ""
            included.add(part)
            return expand(_LUA / "include" / f"{part}.lua")

        text = expand(_LUA / f"{name}.lua")
        self.source = _without_unused(_COMMENT.sub("", text)).encode()
        self.sha = sha1(self.source, usedforsecurity=False).hexdigest().encode()
        self.writes = not text.startswith("-- Reads ")
        self.takes_token = "return once(" in text


script = cache(Script)
