"""HLO as text that can be changed. XLA's Python bindings can read a module, and can't edit one."""
