"""Statistics, figures and reports. It knows no algorithm and no environment."""
