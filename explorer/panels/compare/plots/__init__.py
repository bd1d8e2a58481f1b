"""Scenes, figures and text summaries that compare several runs."""
