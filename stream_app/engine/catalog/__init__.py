"""What the catalog events say: labels, descriptions of services, and moderation."""
