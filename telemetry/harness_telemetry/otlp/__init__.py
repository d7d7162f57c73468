"""Sends spans out over OTLP, and sets that up."""
