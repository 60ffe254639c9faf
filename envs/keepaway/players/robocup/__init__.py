"""The parts of Stone, Sutton and Kuhlmann's players that differ from the thesis's players."""
