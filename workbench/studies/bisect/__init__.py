"""Finding the commit that changed a result. `search` and `evidence` are pure, and the rest feeds them."""
