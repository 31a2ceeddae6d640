import sys

from redis_store.cli import main

sys.exit(main())
