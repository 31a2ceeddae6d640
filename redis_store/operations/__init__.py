"""Work on a whole namespace: counts, audits and backups."""
