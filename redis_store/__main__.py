import gc
import sys

from redis_store.cli import main


def run() -> None:
    gc.freeze()  # or the exit spends a fifth of a short command on collecting what was imported
    sys.exit(main())


if __name__ == "__main__":
    run()
