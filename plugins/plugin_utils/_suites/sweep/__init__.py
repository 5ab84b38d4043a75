"""Write bandwidth between pairs of `fabric` hosts."""
