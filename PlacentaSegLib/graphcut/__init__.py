"""One graph builder for the 2D, 3D and 4D energies. `energy` imports nothing heavy."""
