"""What every kind of system shares in training: jobs, processes, the loop and its log."""
