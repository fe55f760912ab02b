"""The `fetch` and `web_search` tools, and the downloading and parsing of pages."""
