"""Grade services from their measures, given a few labelled services and many unlabelled."""

from workers.profiles.grader import ProfileGrader

__all__ = ["ProfileGrader"]
