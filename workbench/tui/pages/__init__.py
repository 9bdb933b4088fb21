"""The pages and frames that several features share."""
