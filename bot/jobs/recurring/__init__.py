"""What all scheduled jobs share, and those that need no model: reminders, scripts and timers."""
