"""The tools that the model may call, and the gate that checks each action."""
