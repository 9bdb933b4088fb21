"""The welcome dialog, and the walkthrough inside the app."""
