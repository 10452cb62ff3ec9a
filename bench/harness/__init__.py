"""What every suite needs to measure: checks, fresh processes, options and the runner."""
