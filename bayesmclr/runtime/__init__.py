"""Threads, clusters, files and checkpoints: what runs and stores an analysis."""
