"""t-SNE's forces, schedule and optimiser, with Barnes–Hut and FFT repulsion."""
