"""Publishers, responders and workers as processes, under faults. `make chaos` runs it."""
