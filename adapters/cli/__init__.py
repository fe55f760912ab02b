"""The `keepat` command line: arguments, set-up, doctor, service and demo."""
