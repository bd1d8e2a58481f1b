"""Saved models and uploads: the archive format, its schema and the migrations from earlier versions."""
