"""Ways to read a table with no row lost. Streams choose among them."""
