"""Pictures that only reports and replays draw. The public plots are in the parent package."""
