"""Inject faults while work is in flight, heal, and require that nothing was lost."""
