"""The record of which run changed which file, with the contents needed to take that back."""
