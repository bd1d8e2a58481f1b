"""Streamlit components of the Compare page."""
