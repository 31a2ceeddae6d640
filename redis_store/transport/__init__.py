"""Getting commands to the right server and their replies back, from threads or from asyncio."""
