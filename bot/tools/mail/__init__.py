"""Reads a mailbox over IMAP."""
