"""One HTML file that shows a profile. Its scripts and styles are in assets/."""
