"""What every floor needs: errors, text, secrets, stored files, processes and settings."""
