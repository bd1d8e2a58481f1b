"""Streamlit components of the graph network page."""
