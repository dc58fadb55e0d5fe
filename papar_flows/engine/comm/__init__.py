"""How ranks talk: the collectives, and the shuffle."""
