"""The values of the keyword `format`."""

import base64
import ipaddress
import re
import zoneinfo
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from pydantic_core import SchemaValidator


@cache
def string_formats() -> dict[str, Callable[..., bool]]:
    """The formats that pydantic emits, read by its own parsers, so that a handler agrees."""

    def core(kind: str, **rules: Any) -> Callable[[str], object]:
        schema: Any = {"type": kind, **rules}
        return SchemaValidator(schema).validate_python

    def fits(shape: str, parse: Callable[[str], object], text: str) -> bool:
        try:
            return bool(re.fullmatch(shape, text, re.DOTALL)) and parse(text) is not None
        except (ValueError, LookupError, OSError, OverflowError, RecursionError, re.error):
            return False

    day, uuid = r"\d{4}-\d\d-\d\d", r"\w{8}(-\w{4}){3}-\w{12}"
    atom, label = (
        r'[^\x00-\x20\x7f\s"(),.:;<>@\[\\\]]+',
        r"(?!-|(?!xn)\w\w--)[^\s\x00-,./:-@\[-`{-\x7f]{1,63}",
    )
    reserved = r"(?<!\.test)(?<!\.local)(?<!\.localhost)(?<!\.invalid)(?<!\.onion)(?<!\.arpa)"
    email = rf"(?i:{atom}(\.{atom})*@({label}(?<!-)\.)+{label}(?<![-\d]){reserved})"
    rules: dict[str, tuple[str, Callable[[str], object]]] = {
        "date": (day, core("date")),
        "date-time": (day + ".+", core("datetime")),
        "time": (".+", core("time")),
        "duration": ("[-+]?P.+", core("timedelta")),
        "uuid": (uuid, core("uuid")),
        **{f"uuid{n}": (uuid, core("uuid", version=n)) for n in (1, 3, 4, 5, 6, 7, 8)},
        "uri": (".+", core("url")),
        "multi-host-uri": (".+", core("multi-host-url")),
        "email": (rf"(?=.{{,254}}\Z){email}", str),
        "name-email": (rf"(?=.{{,2048}}\Z)({email}|[^<>]*<{email}>)", str),
        "base64": (r"[A-Za-z0-9+/=\s]*", base64.b64decode),
        "base64url": (r"[\w=\s-]*", base64.urlsafe_b64decode),
        "zoneinfo": (r"[\w+-]+(/[\w+-]+){0,2}", zoneinfo.ZoneInfo),
        "regex": (".*", re.compile),
        "fraction": (r"\s*[-+]?(\d+/0*[1-9]\d*|(\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?)\s*", str),
    }
    for kind in ("address", "network", "interface"):
        rules[f"ipvany{kind}"] = (".+", getattr(ipaddress, f"ip_{kind}"))
        for version in "46":
            name = f"ipv{version}{kind}".removesuffix("address")
            rules[name] = (".+", getattr(ipaddress, f"IPv{version}{kind.title()}"))
    return {name: partial(fits, *rule) for name, rule in rules.items()}
