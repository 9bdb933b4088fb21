"""The parts of a form: its rows, and the dialogs that change their values."""
