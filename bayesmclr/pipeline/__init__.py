"""Stages, the study folder, and the reuse of finished work.

The command line reads `options` from here to answer ``--help``, so this file imports nothing heavy.
"""
