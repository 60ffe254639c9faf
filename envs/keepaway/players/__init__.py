"""What the scripted players foresee and do: prediction, skills and roles."""
