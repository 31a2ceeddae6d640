"""The program that limited.py starts."""

import os
import sys
from types import ModuleType

if __name__ == "__main__":
    # Empty stand-ins for both packages, whose own imports would take longer than most checks.
    here = os.path.dirname(__file__)
    for name, folder in (("redis_store", os.path.dirname(here)), ("redis_store.schemas", here)):
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [folder]
    from redis_store.schemas.limited import main

    main()
