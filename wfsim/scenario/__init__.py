"""YAML to Plan."""
