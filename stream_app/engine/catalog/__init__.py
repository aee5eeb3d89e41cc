"""These modules keep what catalog events say: labels, descriptions, and moderation."""
