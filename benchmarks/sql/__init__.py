"""The SQL baseline: the core methods on PostgreSQL and SQLite, tuned and returning the same models."""
