"""What all runs share: dispatch, steps, questions, budget and recovery."""
