"""The web server, per-session state, and the Streamlit components that pages share."""
