"""Records, times and amounts from files, whatever their format means by them."""
