"""The commands about environments and the store."""
