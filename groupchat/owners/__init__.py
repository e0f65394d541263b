"""All that a store holds of one user: finding it, exporting it and erasing it."""
