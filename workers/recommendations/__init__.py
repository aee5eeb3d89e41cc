"""Recommend services to users, by the default hybrid method or by the Mean Shift paper's."""
