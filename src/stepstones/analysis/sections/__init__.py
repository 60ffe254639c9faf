"""The parts of a report. Each module turns one comparison into the items of one section."""
