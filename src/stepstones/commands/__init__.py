"""One module per command. Each has `main(arguments)`, which returns the exit code."""
