"""What the user wants. One table gives the recipe file's keys, the command line's flags and the app's form."""
