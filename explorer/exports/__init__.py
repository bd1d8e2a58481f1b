"""Writes runs and sweeps as files: tables, GraphML, images, a report and a script."""
