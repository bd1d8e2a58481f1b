"""The Streamlit interface of the "Your data" page. `page.render_page` is the entry point."""
