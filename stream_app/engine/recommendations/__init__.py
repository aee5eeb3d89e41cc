"""Recommendations, and what a group choice needs to know of users and services."""
