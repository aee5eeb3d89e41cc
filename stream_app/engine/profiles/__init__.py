"""Transactions, labels and review texts enter the grades here."""
