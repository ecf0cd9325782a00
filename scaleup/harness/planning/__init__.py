"""Decisions about a sweep, as functions of plain values. Nothing here starts a process or reads a clock."""
