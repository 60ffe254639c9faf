"""Stone, Sutton and Kuhlmann's players, where they differ from the thesis's."""
