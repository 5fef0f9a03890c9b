"""What the side-band records say over time: thread names, mappings and changes to the kernel's code."""
