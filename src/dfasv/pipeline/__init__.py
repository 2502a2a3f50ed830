"""Stages, stamps, jobs and locks, and where an experiment keeps each thing."""
