"""Downloads web pages and extracts their text."""
