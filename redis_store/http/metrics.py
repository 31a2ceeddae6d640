"""The namespace's counts in Prometheus's text format."""

from redis_store import Stats

MEDIA_TYPE = "text/plain; version=0.0.4"


def render(stats: Stats) -> str:
    age = stats.oldest_overdue_age.total_seconds() if stats.oldest_overdue_age else 0
    gauges = [
        ("open_requests", stats.open, "Open logical requests, pending or answered."),
        ("answered_requests", stats.answered, "Open logical requests that have an answer."),
        ("overdue_rows", stats.overdue, "Open rows whose deadline has passed."),
        ("oldest_overdue_seconds", age, "Time since the earliest of those deadlines."),
        ("stranded_runs", stats.stranded, "Waiting runs without an open row."),
        ("queued_deliveries", stats.queued_deliveries, "Deliveries waiting or in a handler."),
        ("failed_deliveries", stats.failed_deliveries, "Deliveries that used up their attempts."),
    ]
    return "".join(
        f"# HELP redis_store_{name} {meaning}\n"
        f"# TYPE redis_store_{name} gauge\n"
        f"redis_store_{name} {value}\n"
        for name, value, meaning in gauges
    )
