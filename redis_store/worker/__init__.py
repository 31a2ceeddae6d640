"""The worker: expiry, delivery to handlers, and retention."""
