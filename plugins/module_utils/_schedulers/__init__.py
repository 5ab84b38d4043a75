"""Schedulers, behind the one interface of interface.py."""
