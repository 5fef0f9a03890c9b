"""From addresses to names: threads and mappings over time, finding files, unwinding and symbols."""
