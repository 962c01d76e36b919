"""A file per deployment target."""
