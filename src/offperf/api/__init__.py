"""What `import offperf` offers to programs."""
