"""Statistics, figures and reports. It reads run folders and knows no algorithm."""
