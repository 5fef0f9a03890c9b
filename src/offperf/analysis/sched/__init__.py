"""What the scheduler did to each thread: `sched latency` and `sched timehist`."""
