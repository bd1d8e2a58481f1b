"""One package per page: `analysis` (arrays), `plots` (scenes and figures) and `ui` (Streamlit)."""
