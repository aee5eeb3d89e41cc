"""These modules keep what catalog events say: labels, descriptions, rulings, merges and rules."""
