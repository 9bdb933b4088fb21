"""Walkthroughs: steps that move on when the user has really done them."""
