"""A study's numbers for people to read: sentences, printed tables and plots."""
