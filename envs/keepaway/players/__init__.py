"""The scripted players: their predictions, their skills, and their choice among the skills."""
