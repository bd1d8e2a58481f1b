"""Lessons: TOML files that set up a page, ask a question and answer it from live runs."""
