"""Visits a web page as a browser does, and with a real one if scripts draw it."""
