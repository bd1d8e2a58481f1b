"""Registers a user's factory or trained module as a model. Only the command and the library call this."""
