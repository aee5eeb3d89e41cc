"""Grades from many measures of a service, given a few labels and many unlabelled services."""

from workers.profiles.grader import ProfileGrader

__all__ = ["ProfileGrader"]
