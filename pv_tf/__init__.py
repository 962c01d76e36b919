"""Map solar panels."""
