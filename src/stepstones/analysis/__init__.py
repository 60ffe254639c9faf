"""Statistics, figures and reports, which work for any algorithm and any environment."""
