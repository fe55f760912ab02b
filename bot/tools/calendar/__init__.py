"""Reads calendars from their ICS addresses."""
