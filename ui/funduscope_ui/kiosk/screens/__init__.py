"""The kiosk's screens. A folder named `pages` would be served by Streamlit, past the login."""
