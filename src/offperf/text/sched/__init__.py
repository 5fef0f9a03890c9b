"""The text of `sched latency` and `sched timehist`."""
