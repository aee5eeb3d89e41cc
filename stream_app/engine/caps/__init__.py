"""Bad orders and a marketplace's rules set limits on grades here."""
