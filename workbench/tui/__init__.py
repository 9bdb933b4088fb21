"""The toolkit of the terminal app. Features bring the screens.

Only the UI thread touches widgets, and it reads no file and starts no program: `Poller` and `in_background` do.
"""
