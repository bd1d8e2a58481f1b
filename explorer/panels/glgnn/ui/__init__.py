"""Streamlit components of the GL-GNN page."""
