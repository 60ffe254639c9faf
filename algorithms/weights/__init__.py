"""What the algorithms that search a fixed network's weights share. It is no plugin."""
