"""The packed Transformer forward pass, its losses and its optimizer."""
