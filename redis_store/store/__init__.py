"""The request store: each operation once, as a coroutine, with a sync twin made from it."""
