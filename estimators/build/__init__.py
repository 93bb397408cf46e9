"""From a specification to a lock, from a lock to a prefix, and the images that a prefix runs in."""
