"""A reader per label format."""
