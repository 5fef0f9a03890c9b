"""What a view asks of a recording: which samples, and how their stacks are to be shown."""
