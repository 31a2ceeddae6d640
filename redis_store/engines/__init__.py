"""Adapters that put a workflow engine's pauses in the inbox. Each needs its extra."""

from redis_store.engines.adapter import Answer

__all__ = ["Answer"]
