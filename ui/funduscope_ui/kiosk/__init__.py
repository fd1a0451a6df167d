"""The Streamlit kiosk."""
