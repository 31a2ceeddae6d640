"""The SQL baseline: the core methods on PostgreSQL and SQLite, with the same models."""
