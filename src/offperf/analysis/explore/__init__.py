"""What a view needs in order to filter and transform a profile by itself, far from the recording."""
