"""Protocols, tables and claims: methods run on data."""
